-- Returns every pod's snapshot, and closes the request's roll call if it names one.
-- It is not accepted if Redis has lost that roll call, and so perhaps its answers.
-- The operator's call also clears away expired keys.
if may_write and request.client == '' and redis.call('EXISTS', KEY_EXPIRY) == 1 then forget_expired_keys(KEY_PAGE) end
if not may_write or redis.call('EXISTS', POOL) + redis.call('EXISTS', CLIENTS) == 0 then return reply({}) end

local roll = request.rollCall or 0
if roll ~= 0 and roll == totals.roll then
  totals.rollOpen, totals.judged = nil, roll
  await_none()
end
-- The operator has these on record, so whatever is short of them has been lost.
for name, n in pairs(request.recorded or {}) do
  totals.lost[name] = math.max(totals.lost[name] or 0, n - (totals.calls[name] or 0))
end
local new_round = next_round()
local _, present, gone = sweep()
save()
if new_round or redis.call('TTL', POOL) < 0 then renew() end
return reply({accepted = totals.roll >= roll, present = present, gone = gone})
