-- Writes a resource's config, and its first state if it has none.
local id, new_generation, new_term, new_revision, config, token, epoch, state, new_serial = unpack(ARGV)
if tonumber(new_term) < term then return fenced() end
if tonumber(new_term) == term and uid == id and tonumber(new_generation) < generation then return fenced() end

redis.call('HSET', CONFIG, 'uid', FORMAT, 'resource', id, 'generation', new_generation, 'term', new_term,
  'serial', new_serial, 'revision', new_revision, 'body', config)
local state_uid = redis.call('HGET', STATE, 'uid')
if state_uid ~= id then
  -- With no state, Redis has lost its data, and any keys are those that pods have put back.
  if state_uid then
    redis.call('DEL', STATE)
    forget_all_keys()
  end
  redis.call('DEL', POOL, CLIENTS, LOG)
  put_state(id, token, tonumber(epoch), state)
elseif redis.call('HGET', POOL, 'doc') then
  redis.call('DEL', POOL, CLIENTS) -- format 1's counts; its state and its log are read as they are
end
for _, name in ipairs({CONFIG, STATE, KEY_STATES, KEY_CHANGES, KEY_EXPIRY}) do redis.call('PERSIST', name) end
if uid ~= id or revision ~= new_revision then publish('pods', {kind = 'config'}) end
return 1
