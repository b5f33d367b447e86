-- Takes one client's report, if it brings one, and returns the view.
local client, report_epoch, node, account, failure, notify = unpack(ARGV, 7, 12)
if not client or not owned_by(id) then return view(false) end
local flags, seq, earliest, latest, ok, successes, failures, slow, streak, bad_age, fresh_age =
  struct.unpack('>Bi8i8i8i8i8i8i8i8i8i8', ARGV[13])
seq = seq % 2 ^ 32

local last = parse(redis.call('HGET', CLIENTS, client))
if last and last.seq >= seq then return view(true) end -- a resend

-- Refuse counts from before a transition, and a report that was held up or is
-- timed against a clock that has stepped. The client draws it up again.
if report_epoch ~= epoch or earliest > now or earliest < now - MAX_DELAY then return view(false) end

-- Failures are reported sooner than successes, so a second word in a roll call
-- would tilt it.
local answered = last and last.earliest >= pool.roll and last.earliest <= now
if pool.open and answered and bit.band(flags, LEFT) == 0 then return view(false) end
if not last and redis.call('HLEN', CLIENTS) >= MAX_RECORDS then
  return redis.error_reply('SIGNALBOX the breaker has too many clients')
end

local new_round = next_round()
latest = math.min(latest, now)
ok = ok >= 0 and latest - ok or 0
redis.call('HSET', CLIENTS, client, struct.pack(HEADER, flags, seq, pool.round, earliest, latest, ok) .. account)
if pool.open and not answered and earliest >= pool.roll then redis.call('HINCRBY', POOL, 'missing', -1) end

-- The pool would take old calls for new. A roll call still finds them in the account.
local MAX_AGE = 3e6
if now - latest + fresh_age > MAX_AGE then successes, failures, slow, streak = 0, 0, 0, 0 end
if successes + failures > 0 then
  local start, s0, f0, w0, s, f, w = newest_bucket()
  if now - start >= window / 10 then
    start, s0, f0, w0 = now, s, f, w
  else
    pool.buckets = string.sub(pool.buckets, 1, -BUCKET_SIZE - 1)
  end
  pool.buckets = pool.buckets .. struct.pack(BUCKET, start, s0, f0, w0, s + successes, f + failures, w + slow)
end
if successes > 0 and ok > pool.ok then pool.ok = ok end
if #pool.streak > 0 then trim_streak() end
local bad = latest - bad_age
-- An answer that comes too late for its roll call is cause for another.
if failures + slow > 0 then pool.bad = pool.open and math.max(pool.bad, bad) or now end
if failures > 0 then pool.failed, pool.failure = bad, failure end
if streak > 0 and bad >= pool.ok then
  local s = pool.streak
  if #s >= 64 then -- full: join the two that came first
    s[3], s[4] = math.max(s[1], s[3]), s[2] + s[4]
    table.remove(s, 1)
    table.remove(s, 1)
  end
  s[#s + 1] = math.max(bad, math.min(pool.ok + 1, now))
  s[#s + 1] = streak
end
if pool.node and pool.node ~= node then pool.mixed = pool.round end
pool.node = node

if new_round then sweep() end
save_pool()
if new_round or not last or not uid then renew() end
if notify == '1' or not (last and attached(last)) or not uid then publish('operator', 'clients') end
return view(true)
