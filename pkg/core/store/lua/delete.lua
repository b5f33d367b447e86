-- Removes a breaker and leaves a marker, by which pods tell deletion from data
-- loss. A marker that is already there keeps its expiry.
if tonumber(ARGV[1]) < term then return fenced() end
redis.call('DEL', STATE, POOL, CLIENTS, LOG)
forget_all_keys()
if uid ~= '' then redis.call('DEL', CONFIG) end
redis.call('HSET', CONFIG, 'uid', '', 'term', ARGV[1], 'serial', ARGV[2])
if uid == '' then return 0 end

redis.call('EXPIRE', CONFIG, ORPHAN_TTL)
publish('pods', {kind = 'config'})
return 1
