-- swap.lua for a key. Its pool and clients go with each transition, since a roll call
-- brings back whatever they held that still counts.
local swap = request.swap
if swap.term and swap.term < term then return fenced() end
if not may_write then return reply({}) end
if token ~= request.token then return reply({accepted = token == request.id}) end

-- A pod that has yet to hear of the breaker's reset takes it for a loss of data.
local reset_at = swap.trippedAt and tonumber(redis.call('HGET', STATE, 'keysReset'))
if reset_at and swap.trippedAt < reset_at and reset_at <= now then return reply({keyWasReset = true}) end

local keep = swap.keep or 600e6
if not keep_key(key.name, keep) then return redis.error_reply(TOO_MANY_KEYS) end
redis.call('ZADD', KEY_EXPIRY, digits(now + keep), key.name) -- it may be sooner than before
token, state_at = request.id, now
record = {token = token, epoch = swap.epoch, at = now, tripped = swap.tripped, state = swap.state}
redis.call('HSET', KEY_STATES, key.name, cmsgpack.pack(record))
redis.call('DEL', POOL, CLIENTS)
follow(swap.epoch)

if not swap.unlisted then
  -- By the clock, so that a replica that lagged does not use a number again.
  key_series, key_head = key_series == 0 and now or key_series, math.max(key_head + 1, now)
  redis.call('ZADD', KEY_CHANGES, digits(key_head), key.name)
  redis.call('HSET', STATE, 'keySeries', digits(key_series), 'keyHead', digits(key_head))
end
if not uid then
  for _, name in ipairs({STATE, KEY_STATES, KEY_CHANGES}) do redis.call('EXPIRE', name, ORPHAN_TTL) end
end
if swap.push then
  publish('pods', {kind = 'state', uid = id, key = key.name, series = key_series, token = token, state = swap.state})
end
if swap.notify then publish('operator', {kind = 'state'}) end
return reply({accepted = true})
