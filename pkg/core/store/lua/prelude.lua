-- Every script about one breaker begins with this. All times are microseconds.
local CONFIG, STATE, POOL, CLIENTS, LOG = unpack(KEYS)
local BASE = string.sub(CONFIG, 1, -7)
local clock = redis.call('TIME')
local now = clock[1] * 1e6 + clock[2]

local ORPHAN_TTL = 600 -- seconds that a marker lives, or keys that have no config

-- Format 1 kept the resource's UID in the field 'uid'. Format 2 puts this there
-- instead, so that format 1's scripts find another resource and write nothing.
local FORMAT = 'format 2'

-- uid is false with no config, and '' in the marker of a deleted breaker.
local format, uid, generation, term, serial, revision =
  unpack(redis.call('HMGET', CONFIG, 'uid', 'resource', 'generation', 'term', 'serial', 'revision'))
if format ~= FORMAT then uid = format end
local read_only = uid and uid ~= '' and format ~= FORMAT
generation, term, serial = tonumber(generation) or 0, tonumber(term) or 0, tonumber(serial) or 0

local function publish(audience, message)
  return redis.call('PUBLISH', BASE .. audience, cmsgpack.pack(message))
end

local function digits(n) return string.format('%d', n) end

local function fenced() return redis.error_reply('SIGNALBOX_FENCED ' .. digits(term)) end

local function put_state(id, token, epoch, state)
  redis.call('HSET', STATE, 'uid', id, 'token', token, 'epoch', digits(epoch), 'at', digits(now), 'body', state)
end
