-- A script of its own, as its argument is binary. KEYS: the run's status and its journal.
-- ARGV: the name of the packed field, its value, then the fields that it replaces.

if redis.call('HGET', KEYS[1], 'status') ~= 'ended' then return 0 end
if redis.call('HSETNX', KEYS[2], ARGV[1], ARGV[2]) == 0 then return 0 end
return redis.call('HDEL', KEYS[2], unpack(ARGV, 3))
