-- Takes one pod's report, if the request has one.
local MAX_DELAY, FAILURE_LOG = 2e6, 16
local report, pod = request.report, request.client
if not report or not may_write then return reply({}) end

local s, last = report.snapshot, parse(redis.call('HGET', CLIENTS, pod))
if last and last.q >= s.q then return reply({accepted = true}) end -- a resend

-- A report that was held up, or is timed against a clock that has stepped, is refused.
if s.t > now or s.t < now - MAX_DELAY then return reply({}) end
if not last and redis.call('HLEN', CLIENTS) >= MAX_PODS then
  return redis.error_reply('SIGNALBOX the breaker has too many clients')
end
if totals.rollOpen and (request.rollCall == totals.roll or s.t >= totals.roll) then
  local first = redis.call('HDEL', POOL, awaited(pod)) == 1
  if (last or key) and not first and report.early then return reply({}) end
end
if key then
  if not keep_key(key.name, key.idle) then return redis.error_reply(TOO_MANY_KEYS) end
  -- A pod keeps no Green state of a healthy key. Its calls count if they came after it.
  if request.epoch == 0 and not record.tripped and s.t - (s.lb or 0) > state_at then request.epoch = epoch end
elseif report.keySuccess then
  totals.keySuccess = math.min(now, math.max(totals.keySuccess or 0, report.keySuccess))
end

local new_round = next_round()
s.u, s.o = math.min(s.u, now - s.t), totals.round
totals.success = math.max(totals.success, last_success(s))

-- Whether Redis has lost counts since it last answered this pod, with no new series to show for it.
local function has_gone_back(counted)
  if counted.series ~= totals.series then return counted.series > totals.series end
  for name, n in pairs(counted.own) do
    if last and n > (last.a[name] or 0) then return true end
  end
  for name, n in pairs(counted.fleet) do
    if n > (totals.calls[name] or 0) + (totals.lost[name] or 0) then return true end
  end
  return false
end

-- Every loss begins a series that is above all that the pod has known, whatever the clock says.
-- So what a pod of an earlier series gives back never includes the calls of this one.
if not key then
  local counted = report.counted
  if has_gone_back(counted) then
    add(totals.lost, totals.calls, 1)
    totals.series, totals.calls, totals.traffic = math.max(now, counted.series + 1), {}, {}
  end
  if counted.series < totals.series then
    for name, n in pairs(counted.fleet) do totals.lost[name] = math.max(totals.lost[name] or 0, n) end
  end
  -- The snapshot is ahead of what the pod knows to be counted if a reply was lost, and behind it if data was.
  for name, n in pairs(s.a) do
    local old = math.max(last and last.a[name] or 0, counted.own[name] or 0)
    totals.calls[name] = (totals.calls[name] or 0) + math.max(0, n - old)
  end
end

local before = last and last.g == totals.tally and last or {}
add(totals.sums, before.c, -1)
add(totals.probes, before.p, -1)

if request.epoch == epoch and request.green == totals.green then
  s.g = totals.tally
  add(totals.sums, s.c, 1)
  add(totals.probes, s.p, 1)
  add(totals.traffic, report.traffic, 1)
  -- News that comes too late for the open roll call is cause for another.
  local was, is = before.c or {}, s.c or {}
  local late = totals.rollOpen and s.lb and s.t + s.u - (s.lb - 1) > totals.roll
  if report.bad or key and late or was.i ~= is.i or was.c and not is.c then
    totals.bad = totals.rollOpen and math.max(totals.bad, s.t + s.u - (s.lb or 1) + 1) or now
  end
  if report.failure then
    totals.failure, report.failure.at = report.failure, math.min(report.failure.at, now)
    if report.failures then table.insert(totals.failures, {at = report.failure.at, n = report.failures}) end
    if #totals.failures > FAILURE_LOG then table.remove(totals.failures, 1) end
  end
end
if #totals.failures > 0 then
  totals.failures = keep_only(totals.failures, function(failure) return failure.at >= totals.success end)
end

local probes = request.epoch == epoch and report.probes
if probes then
  local hold, want = set_of(probes.hold), set_of(probes.want)
  totals.leases = keep_only(totals.leases, function(lease)
    local kept = lease.holder ~= pod or hold[lease.id] or want[lease.id]
    want[lease.id] = nil -- its reply was lost
    return kept
  end)
  totals.unused = totals.unused or probes.unused
  for _, lease in ipairs(probes.want or {}) do
    if want[lease] and #totals.leases < probes.slots then
      table.insert(totals.leases, {id = lease, holder = pod, at = now})
      totals.unused = nil
    end
  end
end

if totals.node and totals.node ~= s.n then totals.mixed = totals.round end
totals.node = s.n
redis.call('HSET', CLIENTS, pod, cmsgpack.pack(s))
if new_round then sweep() end
save()
if new_round or not last or not uid then renew() end
if not key and (report.notify or not (last and attached(last)) or not uid) then publish('operator', {kind = 'clients'}) end
return reply({accepted = true})
