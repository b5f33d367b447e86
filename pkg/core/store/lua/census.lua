-- Returns the view and every client's record. ARGV[7] is the roll call that
-- this closes, if any.
if not owned_by(id) or redis.call('EXISTS', CLIENTS) == 0 then return {view(true), 0, {}, {}} end

if tonumber(ARGV[7]) == pool.roll then pool.open, pool.judged = false, pool.roll end
local new_round = next_round()
local present, departed = sweep()
save_pool()
if new_round or redis.call('TTL', POOL) < 0 then renew() end
return {view(true), pool.floor, present, departed}
