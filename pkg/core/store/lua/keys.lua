-- A breaker's keys have three Redis keys between them: their states, the order in which
-- those last changed, and when each key expires. A key that pods have reported on also
-- has a pool and clients of its own. STATE holds the list's series and its newest number.
local KEY_STATES, KEY_CHANGES, KEY_EXPIRY = BASE .. 'key-states', BASE .. 'key-changes', BASE .. 'key-expiry'
local MAX_KEYS, KEY_PAGE = 50000, 500

local function forget_keys(names)
  if #names == 0 then return end
  local own = {}
  for i, name in ipairs(names) do
    own[2 * i - 1], own[2 * i] = BASE .. 'key-pool:' .. name, BASE .. 'key-clients:' .. name
  end
  redis.call('DEL', unpack(own))
  redis.call('HDEL', KEY_STATES, unpack(names))
  redis.call('ZREM', KEY_CHANGES, unpack(names))
  redis.call('ZREM', KEY_EXPIRY, unpack(names))
end

local function forget_expired_keys(most)
  forget_keys(redis.call('ZRANGE', KEY_EXPIRY, '-inf', digits(now), 'BYSCORE', 'LIMIT', 0, most))
end

local function forget_all_keys()
  while redis.call('EXISTS', KEY_EXPIRY) == 1 do forget_keys(redis.call('ZRANGE', KEY_EXPIRY, 0, KEY_PAGE - 1)) end
  redis.call('DEL', KEY_STATES, KEY_CHANGES)
  redis.call('HDEL', STATE, 'keySeries', 'keyHead')
end

-- Keeps a key for at least so long. When there are too many, the one that would expire
-- first goes now. Returns false if that is this one.
local function keep_key(name, time)
  if redis.call('ZADD', KEY_EXPIRY, 'GT', digits(now + time), name) == 0 then return true end
  if not uid then redis.call('EXPIRE', KEY_EXPIRY, ORPHAN_TTL) end
  if redis.call('ZCARD', KEY_EXPIRY) <= MAX_KEYS then return true end
  local first = redis.call('ZRANGE', KEY_EXPIRY, 0, 0)
  forget_keys(first)
  return first[1] ~= name
end

local TOO_MANY_KEYS = 'SIGNALBOX the breaker has too many failing keys'

-- Returns the states that have changed since a reader's cursor.
local function key_page(cursor, series, head)
  local lost = cursor.series ~= 0 and (cursor.series ~= series or cursor.seq > head)
  local page, after = {series = series, seq = head, lost = lost}, lost and 0 or cursor.seq
  if after == head then return page end
  local names = redis.call('ZRANGE', KEY_CHANGES, '(' .. digits(after), '+inf', 'BYSCORE', 'LIMIT', 0, KEY_PAGE)
  if #names == 0 then return page end
  page.names, page.states = names, redis.call('HMGET', KEY_STATES, unpack(names))
  for i = 1, #names do page.states[i] = page.states[i] or '' end
  if #names == KEY_PAGE then page.seq, page.more = tonumber(redis.call('ZSCORE', KEY_CHANGES, names[#names])), true end
  return page
end
