-- rollcall.lua for a key. It says whose calls could change the verdict, so that the
-- other pods need not answer. protocol.KeyRollCall describes the message.
if not may_write or request.epoch ~= epoch then return reply({}) end
if totals.rollID ~= request.id or not totals.rollOpen then
  if totals.rollOpen or roll_wait() > 0 then return reply({}) end
  if not keep_key(key.name, key.idle) then return redis.error_reply(TOO_MANY_KEYS) end
  open_roll_call()

  local oldest, nodes, seen, workload = now, 0, {}, nil
  sweep(function(s)
    if s.g ~= totals.tally then return end
    if s.k then oldest = math.min(oldest, s.t - (s.k[1].t - 1)) end
    if not s.c or not (s.c.k or s.c.f) or s.t <= totals.success then return end
    if not seen[s.n] then nodes, seen[s.n] = nodes + 1, true end
    workload = (workload == nil or workload == s.w) and s.w or ''
  end)
  -- Successes from well before the oldest known failure are not asked for, so one is assumed.
  totals.dropped = math.max(totals.dropped, oldest - 500000)
  publish('pods', {
    kind = 'roll', uid = id, at = now, key = key.name, since = math.max(oldest, totals.success),
    everyone = nodes < key.nodes or (totals.sums.i or 0) > 0, workload = workload,
  })
  save()
  renew()
end
return reply({accepted = true, rollCall = totals.roll, unlisted = redis.call('HLEN', BASE .. 'clients') > 1})
