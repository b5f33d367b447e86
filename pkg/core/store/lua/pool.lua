-- The pool is the fleet's running totals. It only hints that a rule may be met:
-- the verdict comes from the clients' own records, after a roll call.
local id, known_revision, known_token, muted = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local window, roll_limit = tonumber(ARGV[5]), tonumber(ARGV[6])
local ROLL_GAP, ROLL_BURST = 1e6 / 3, 3
local MAX_DELAY = 2e6 -- how long before it arrives a report may have been drawn up

-- With the config lost, a pod that never knew it is shown whatever state there is.
local token, epoch, state_at = state_of(uid or id ~= '' and id or redis.call('HGET', STATE, 'uid'))

local readable, pool = pcall(cmsgpack.unpack, redis.call('HGET', POOL, 'doc') or '')
if not readable or type(pool) ~= 'table' then
  pool = {round = 0, round_at = now, roll = 0, roll_due = 0}
end
if pool.epoch ~= epoch or pool.muted ~= muted then
  pool.epoch, pool.muted, pool.since, pool.open = epoch, muted, now - MAX_DELAY, false
  pool.buckets, pool.streak, pool.ok, pool.bad, pool.judged, pool.floor = '', {}, 0, 0, 0, 0
end

-- A stamp in the future means that the clock has stepped back. Drop it.
if math.max(pool.ok, pool.bad, pool.judged, pool.floor, pool.since, pool.roll) > now then
  for _, stamp in ipairs({'ok', 'bad', 'judged', 'floor', 'since', 'roll'}) do
    if pool[stamp] > now then pool[stamp] = 0 end
  end
end
if pool.roll_due > now + ROLL_GAP * (ROLL_BURST + 1) then pool.roll_due = 0 end
pool.open = pool.open and now - pool.roll < roll_limit

-- The buckets are one string, oldest first, which costs far less than a table.
-- Each has its start, and the running totals of successes, failures and slow
-- calls before and after it. So the window's totals take two of them to work out.
local BUCKET, BUCKET_SIZE = '>ddddddd', 56
local function newest_bucket()
  if pool.buckets == '' then return 0, 0, 0, 0, 0, 0, 0 end
  return struct.unpack(BUCKET, pool.buckets, #pool.buckets - BUCKET_SIZE + 1)
end
while newest_bucket() > now do pool.buckets = string.sub(pool.buckets, 1, -BUCKET_SIZE - 1) end
while pool.buckets ~= '' and struct.unpack('>d', pool.buckets) <= now - window do
  pool.buckets = string.sub(pool.buckets, BUCKET_SIZE + 1)
end

-- Keeps the part of the streak, pairs of a time and a count, since the last
-- success. Returns how many failures that is.
local function trim_streak()
  local all, kept, failures = pool.streak, {}, 0
  for i = 1, #all, 2 do
    if all[i] > pool.ok and all[i] <= now then
      kept[#kept + 1], kept[#kept + 2], failures = all[i], all[i + 1], failures + all[i + 1]
    end
  end
  pool.streak = kept
  return failures
end

local function roll_wait()
  return math.max(0, pool.roll_due - ROLL_GAP * ROLL_BURST - now)
end

local function save_pool()
  redis.call('HSET', POOL, 'doc', cmsgpack.pack(pool))
end

-- What every reader gets back. Bodies that it already has are left out.
local function view(accepted)
  local _, _, _, _, successes, failures, slow = newest_bucket()
  if pool.buckets ~= '' then
    local _, s, f, w = struct.unpack(BUCKET, pool.buckets)
    successes, failures, slow = successes - s, failures - f, slow - w
  end
  return {
    now, accepted and 1 or 0,
    uid and 1 or 0, uid or '', generation, term, serial, revision or '',
    uid and (uid ~= id or revision ~= known_revision) and body(CONFIG) or '',
    token, state_at, token ~= '' and token ~= known_token and body(STATE) or '',
    successes, failures, slow, trim_streak(),
    pool.ok, pool.failed or 0, pool.failure or '', pool.bad > pool.judged and 1 or 0,
    pool.open and 1 or 0, roll_wait(), pool.mixed and pool.round - pool.mixed <= 3 and 1 or 0,
  }
end
