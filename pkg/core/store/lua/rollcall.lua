-- Asks every pod to report at once, unless a roll call is under way or there have
-- been too many.
if not may_write or request.epoch ~= epoch then return reply({}) end
if totals.rollID ~= request.id or not totals.rollOpen then -- else it is a resend
  if totals.rollOpen or roll_wait() > 0 then return reply({}) end
  open_roll_call()
  local reached = publish('pods', {kind = 'roll', uid = id, at = now})

  await_none()
  local pods, fields = sweep(), {}
  for i, pod in ipairs(pods) do
    fields[#fields + 1] = awaited(pod)
    fields[#fields + 1] = ''
    if #fields == 1000 or i == #pods then
      redis.call('HSET', POOL, unpack(fields))
      fields = {}
    end
  end
  totals.unlisted = reached > #pods or nil
  save()
  renew()
end
return reply({accepted = true, rollCall = totals.roll, awaited = redis.call('HLEN', POOL) - 1, unlisted = totals.unlisted})
