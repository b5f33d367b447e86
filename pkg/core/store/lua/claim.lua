-- Stamps a key prefix with its cluster, and gives a new leader a term above all
-- earlier ones. It always writes, so that a Redis that cannot is noticed.
-- Returns the stamp's cluster before the call, and the caller's term.
local cluster, term, replaces, may_create = ARGV[1], tonumber(ARGV[2]), ARGV[3], ARGV[4] == '1'
local above = tonumber(ARGV[5])
local owner, last_term = unpack(redis.call('HMGET', KEYS[1], 'cluster', 'term'))
owner, last_term = string.sub(owner or '', 1, 128), tonumber(last_term) or 0
if owner == '' and not may_create or owner ~= '' and owner ~= cluster and owner ~= replaces then
  return {owner, '0'}
end

-- The clock makes terms grow even when the stamp has been lost. If it has stepped back
-- too, the leader is fenced, and bids again above the term that fenced it.
if term == 0 then
  local clock = redis.call('TIME')
  term = math.max(last_term + 1, above + 1, clock[1] * 1000 + math.floor(clock[2] / 1000))
end
redis.call('HSET', KEYS[1], 'cluster', cluster, 'term', string.format('%d', math.max(term, last_term)))
return {owner, string.format('%d', term)}
