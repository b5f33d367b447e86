-- Removes what the other scripts cannot work on: a key of the wrong type, and
-- the totals, which pods fill again. It stands alone, without the prelude.
for i, wanted in ipairs({'hash', 'hash', 'none', 'hash', 'list'}) do
  if redis.call('TYPE', KEYS[i]).ok ~= wanted then redis.call('DEL', KEYS[i]) end
end
for name, wanted in pairs({['key-states'] = 'hash', ['key-changes'] = 'zset', ['key-expiry'] = 'zset'}) do
  name = string.sub(KEYS[1], 1, -7) .. name
  if redis.call('TYPE', name).ok ~= wanted then redis.call('DEL', name) end
end
return 1
