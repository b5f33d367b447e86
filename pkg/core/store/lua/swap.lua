-- Replaces the state if it is still the one that the caller started from, and
-- returns the state that stands. A resend finds its own token and changes nothing.
local id, expected, token, epoch, state, transition, caller_term = unpack(ARGV)
if not owned_by(id) then return redis.error_reply('SIGNALBOX_GONE') end
if caller_term ~= '0' and tonumber(caller_term) < term then return redis.error_reply('SIGNALBOX_FENCED') end

local current, _, at = state_of(id)
if current ~= expected then return {now, current, at, current ~= '' and body(STATE) or ''} end

put_state(id, token, epoch, state)
if not uid then redis.call('EXPIRE', STATE, ORPHAN_TTL) end
-- A log of the wrong type costs an Event, and must not stop the transition.
if transition ~= '' and type(redis.pcall('RPUSH', LOG, transition)) == 'number' then
  redis.call('LTRIM', LOG, -64, -1)
  redis.call('EXPIRE', LOG, uid and 86400 or ORPHAN_TTL)
end
publish('pods', 'state', id, digits(now), token, state)
publish('operator', 'state')
return {now, token, now, state}
