-- Reads the request, the state and the totals, and makes the reply. The types of
-- all three are in wire.go and document.go.
local request = cmsgpack.unpack(ARGV[1])
local id, key = request.uid, request.key

local MAX_VALUE, MAX_CONFIG = 32768, 4194304 -- a longer document is sent cut, and the reader refuses it
local ROLL_LIMIT, ROLL_GAP, ROLL_BURST = 500000, 333333, 3

-- With the config lost, pods that still know the breaker go on sharing it, and a
-- pod that never knew it is shown whatever state there is.
local may_write = id ~= '' and (not uid or uid == id) and not read_only
local state_uid, token, epoch, state_at, key_series, key_head =
  unpack(redis.call('HMGET', STATE, 'uid', 'token', 'epoch', 'at', 'keySeries', 'keyHead'))
key_series, key_head = tonumber(key_series) or 0, tonumber(key_head) or 0
local record -- a key's state, in place of the breaker's
if key then
  local ok, stored = pcall(cmsgpack.unpack, redis.call('HGET', KEY_STATES, key.name) or '')
  record = ok and type(stored) == 'table' and stored or {}
  token, epoch, state_at = record.token, record.epoch, record.at
elseif not state_uid or state_uid ~= (uid or id ~= '' and id or state_uid) then
  token, epoch, state_at = '', 0, 0
end
token, epoch, state_at = string.sub(token or '', 1, 64), tonumber(epoch) or 0, tonumber(state_at) or 0

local readable, totals = pcall(cmsgpack.unpack, redis.call('HGET', POOL, 'totals') or '')
if not readable or type(totals) ~= 'table' then
  totals = {
    series = now, tally = now % 30000, round = 0, roundAt = now, traffic = {}, calls = {}, lost = {}, green = request.green,
    success = 0, bad = 0, judged = 0, dropped = 0, roll = 0, rollDue = 0,
  }
end

-- A transition or a Green lock begins a new tally. A snapshot counts only in its own.
local function follow(new_epoch)
  local green = totals.green
  if request.report and (request.revision == revision or not uid) then green = request.green end
  if totals.epoch == new_epoch and totals.green == green then return end
  local leases = totals.epoch == new_epoch and totals.leases or {}
  totals.epoch, totals.green, totals.tally = new_epoch, green, totals.tally + 1
  totals.sums, totals.failures, totals.leases, totals.rollOpen, totals.unused = {}, {}, leases, nil, nil
  totals.probes = {}
end
follow(epoch)

-- A time in the future means that the clock has stepped back. Drop it.
if math.max(totals.success, totals.bad, totals.judged, totals.dropped, totals.roll) > now then
  for _, stamp in ipairs({'success', 'bad', 'judged', 'dropped', 'roll'}) do
    if totals[stamp] > now then totals[stamp] = 0 end
  end
  totals.failures = {}
end
if totals.rollDue > now + ROLL_GAP * (ROLL_BURST + 1) then totals.rollDue = 0 end
if totals.rollOpen and now - totals.roll >= ROLL_LIMIT then totals.rollOpen = nil end

local function roll_wait() return math.max(0, totals.rollDue - ROLL_GAP * ROLL_BURST - now) end

local function open_roll_call()
  totals.roll, totals.rollOpen, totals.rollID = now, true, request.id
  totals.rollDue = math.max(totals.rollDue, now) + ROLL_GAP
end

local function keep_only(list, wanted)
  local kept = {}
  for _, item in ipairs(list) do
    if wanted(item) then kept[#kept + 1] = item end
  end
  return kept
end

local function set_of(list)
  local set = {}
  for _, item in ipairs(list or {}) do set[item] = true end
  return set
end

if request.expired and request.epoch == epoch then
  local expired = set_of(request.expired)
  totals.leases = keep_only(totals.leases, function(lease) return not expired[lease.id] end)
end

local packed
local function save()
  packed = cmsgpack.pack(totals)
  redis.call('HSET', POOL, 'totals', packed)
end

local function body(hash, limit) return string.sub(redis.call('HGET', hash, 'body') or '', 1, limit + 1) end

-- Adds the view to a reply. Documents that the reader already has are left out.
local function reply(fields)
  fields.now, fields.totals = now, packed or cmsgpack.pack(totals)
  if request.client ~= '' then fields.pods = redis.call('HLEN', CLIENTS) end -- a pod paces itself by it
  fields.rollWait, fields.token, fields.stateAt = roll_wait(), token, state_at
  if token ~= '' and token ~= request.token then fields.state = key and record.state or body(STATE, MAX_VALUE) end
  if key then fields.keys = {series = key_series} end
  if request.keys and key_series + request.keys.series > 0 then fields.keys = key_page(request.keys, key_series, key_head) end
  if uid then
    fields.config = {uid = uid, generation = generation, term = term, serial = serial, revision = revision or '', readOnly = read_only}
    if uid ~= '' and not key and (uid ~= id or revision ~= request.revision) then fields.config.body = body(CONFIG, MAX_CONFIG) end
  end
  return cmsgpack.pack(fields)
end
