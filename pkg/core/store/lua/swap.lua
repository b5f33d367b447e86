-- Replaces the state if it is still the one that the caller started from.
local swap = request.swap
if swap.term and swap.term < term then return fenced() end
if not may_write then return reply({}) end
if token ~= request.token then return reply({accepted = token == request.id}) end -- a resend finds its own token

token, state_at = request.id, now
put_state(id, token, swap.epoch, swap.state)
follow(swap.epoch)
if swap.reset then
  forget_all_keys()
  redis.call('HSET', STATE, 'keysReset', digits(now))
  key_series, key_head = 0, 0
end
if not uid then redis.call('EXPIRE', STATE, ORPHAN_TTL) end
-- A log of the wrong type costs an Event, and must not stop the transition.
if swap.log and type(redis.pcall('RPUSH', LOG, swap.log)) == 'number' then
  redis.call('LTRIM', LOG, -64, -1)
  redis.call('EXPIRE', LOG, uid and 86400 or ORPHAN_TTL)
end
if swap.push then publish('pods', {kind = 'state', uid = id, token = token, state = swap.state}) end
if swap.notify then publish('operator', {kind = 'state'}) end
return reply({accepted = true})
