-- Adds to a namespace's list of breakers that workloads open and no resource defines.
local MAX_LISTED, TTL = 100, 60
if redis.call('HLEN', KEYS[1]) >= MAX_LISTED then return 0 end
redis.call('HSET', KEYS[1], ARGV[1], '')
return redis.call('EXPIRE', KEYS[1], TTL)
