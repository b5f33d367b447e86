-- CLIENTS holds each pod's last snapshot. Their fields have short names, which
-- snapshot.go spells out.
local MAX_SNAPSHOT, MAX_PODS = 4096, 20000

-- Pods expire by rounds, not by the clock: a round lasts 10 s or more, and a step
-- of any size costs just one.
local ROUND, SILENT_ROUNDS = 10e6, 3

local function parse(packed_snapshot)
  if not packed_snapshot or #packed_snapshot > MAX_SNAPSHOT then return nil end
  local ok, s = pcall(cmsgpack.unpack, packed_snapshot)
  return ok and type(s) == 'table' and s.o and s or nil
end

local function attached(s) return not s.z and math.abs(totals.round - s.o) <= SILENT_ROUNDS end

local function last_success(s) return s.ok and s.t + s.u - (s.ok - 1) or 0 end

-- The snapshot of a pod that has gone stays for as long as its calls matter.
local function matters(s)
  return s.t <= now and (s.lc and s.t - (s.lc - 1) > now - request.span or s.k and s.g == totals.tally and s.t + s.u > totals.success)
end

-- Adds one table of numbers to another, whatever their names.
local function add(sums, part, sign)
  for name, n in pairs(part or {}) do
    if type(n) == 'table' then
      sums[name] = sums[name] or {}
      add(sums[name], n, sign)
    else
      sums[name] = (sums[name] or 0) + sign * n
    end
  end
end

-- Keys outlive the longest window, so that a step of the clock spares them.
local function renew()
  local ttl = uid and 3 * 86400 or ORPHAN_TTL
  redis.call('EXPIRE', POOL, ttl)
  redis.call('EXPIRE', CLIENTS, ttl)
  if not uid then redis.call('EXPIRE', STATE, ORPHAN_TTL) end
end

-- Drops the snapshots that are done with, and adds up the rest afresh. Returns the
-- attached pods, their snapshots, and those of pods that have gone. visit, if given,
-- is called with each that stays.
local function sweep(visit)
  local all, pods, present, gone, sums = redis.call('HGETALL', CLIENTS), {}, {}, {}, {}
  for i = 1, #all, 2 do
    local s = parse(all[i + 1])
    if s and attached(s) then
      pods[#pods + 1], present[#present + 1] = all[i], all[i + 1]
    elseif s and matters(s) and #gone < MAX_PODS / 2 then
      gone[#gone + 1] = all[i + 1]
      if s.c and (s.c.c or s.c.i) then -- it is no longer calling, nor isolated
        s.c.c, s.c.i, totals.bad = nil, nil, now
        redis.call('HSET', CLIENTS, all[i], cmsgpack.pack(s))
      end
    else
      redis.call('HDEL', CLIENTS, all[i])
      if s and last_success(s) <= now then totals.dropped = math.max(totals.dropped, last_success(s)) end
      if s and s.c and s.c.c then totals.bad = now end
      s = nil
    end
    if s and s.g == totals.tally then add(sums, s.c, 1) end
    if s and visit then visit(s) end
  end
  totals.sums = sums
  return pods, present, gone
end

local function next_round()
  if math.abs(now - totals.roundAt) < ROUND then return false end
  totals.round, totals.roundAt = totals.round + 1, now
  return true
end

-- POOL has one of these fields for each pod that has yet to answer the roll call.
local function awaited(pod) return digits(totals.roll) .. ':' .. pod end

local function await_none()
  if redis.call('HLEN', POOL) <= 1 then return end
  local all = redis.call('HGETALL', POOL)
  for i = 1, #all, 2 do
    if all[i] ~= 'totals' then redis.call('HDEL', POOL, all[i]) end
  end
end
