-- Asks every client to report at once, unless a roll call is under way or there
-- have been too many. Returns its time and the answers to expect, or the wait.
if not owned_by(id) or ARGV[7] ~= epoch then return {0, 0, 0} end
if pool.open and pool.request == ARGV[8] then return {pool.roll, pool.expected, 0} end -- a resend
local wait = roll_wait()
if pool.open or wait > 0 then return {0, 0, wait} end

local expected = #sweep()
pool.roll, pool.open, pool.roll_due = now, true, math.max(pool.roll_due, now) + ROLL_GAP
pool.request, pool.expected = ARGV[8], expected
save_pool()
redis.call('HSET', POOL, 'missing', expected)
renew()
publish('pods', 'roll', id, digits(now))
return {now, expected, 0}
