-- Every script about one breaker begins with this. All times are microseconds.
local CONFIG, STATE, POOL, CLIENTS, LOG = unpack(KEYS)
local clock = redis.call('TIME')
local now = clock[1] * 1e6 + clock[2]

local ORPHAN_TTL = 600 -- seconds that a marker lives, or keys that have no config
local MAX_VALUE = 32768 -- a longer value is sent cut, and the reader refuses it

-- uid is false with no config, and '' in the marker of a deleted breaker.
local uid, generation, term, serial, revision =
  unpack(redis.call('HMGET', CONFIG, 'uid', 'generation', 'term', 'serial', 'revision'))
generation, term, serial = tonumber(generation) or 0, tonumber(term) or 0, tonumber(serial) or 0

-- With the config lost, pods that still know the breaker go on sharing it.
local function owned_by(id) return id ~= '' and (not uid or uid == id) end

local function publish(audience, ...)
  redis.call('PUBLISH', string.sub(CONFIG, 1, -7) .. audience, table.concat({...}, ' '))
end

local function digits(n) return string.format('%d', n) end

local function body(key) return string.sub(redis.call('HGET', key, 'body') or '', 1, MAX_VALUE + 1) end

-- Returns the token, epoch and time of the state, if it is this resource's.
local function state_of(id)
  local s = redis.call('HMGET', STATE, 'uid', 'token', 'epoch', 'at')
  if s[1] ~= id then return '', '', 0 end
  return string.sub(s[2] or '', 1, 64), s[3] or '', tonumber(s[4]) or 0
end

local function put_state(id, token, epoch, state)
  redis.call('HSET', STATE, 'uid', id, 'token', token, 'epoch', epoch, 'at', digits(now), 'body', state)
end
