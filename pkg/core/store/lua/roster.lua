-- The roster holds one record for each client. Its header is: flags, sequence
-- number, round, the earliest and latest time it was drawn up, last success.
local HEADER, HEADER_SIZE = '>BI4I4i8i8i8', 33
local LEFT, HAS_COUNTS, HAS_STREAK = 1, 2, 4
local MAX_RECORD, MAX_RECORDS = 1024, 20000

-- Clients expire by rounds, not by the clock: a round lasts 10 s or more, and a
-- step of any size costs just one.
local ROUND, SILENT_ROUNDS = 10e6, 3

local function parse(record)
  if not record or #record < HEADER_SIZE or #record > MAX_RECORD then return nil end
  local r = {}
  r.flags, r.seq, r.round, r.earliest, r.latest, r.ok = struct.unpack(HEADER, record)
  return r
end

local function attached(r)
  return bit.band(r.flags, LEFT) == 0 and math.abs(pool.round - r.round) <= SILENT_ROUNDS
end

-- The record of a client that has gone stays for as long as its calls count.
local function matters(r)
  if r.latest > now or r.latest < pool.since then return false end
  return bit.band(r.flags, HAS_COUNTS) ~= 0 and r.latest > now - window
    or bit.band(r.flags, HAS_STREAK) ~= 0 and r.latest > pool.ok
end

-- Keys outlive the longest window, so that a step of the clock spares them.
local function renew()
  local ttl = uid and 3 * 86400 or ORPHAN_TTL
  redis.call('EXPIRE', POOL, ttl)
  redis.call('EXPIRE', CLIENTS, ttl)
  if not uid then redis.call('EXPIRE', STATE, ORPHAN_TTL) end
end

-- Drops the records that are done with. Returns the attached and the departed.
local function sweep()
  local all, present, departed = redis.call('HGETALL', CLIENTS), {}, {}
  for i = 1, #all, 2 do
    local r = parse(all[i + 1])
    if r and attached(r) then
      present[#present + 1] = all[i + 1]
    elseif r and matters(r) and #departed < MAX_RECORDS / 2 then
      departed[#departed + 1] = all[i + 1]
    else
      redis.call('HDEL', CLIENTS, all[i])
      if r and r.ok <= now then pool.floor = math.max(pool.floor, r.ok) end
    end
  end
  return present, departed
end

local function next_round()
  if math.abs(now - pool.round_at) < ROUND then return false end
  pool.round, pool.round_at = pool.round + 1, now
  return true
end
