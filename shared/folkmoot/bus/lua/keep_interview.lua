-- A script of its own, as it belongs to no request of the run. KEYS: the run's status and journal.
-- ARGV: the run's instance, then as JSON the journal's new fields and the usage to add.

if redis.call('HGET', KEYS[1], 'born') ~= ARGV[1] then return 0 end
local fields, usage = cjson.decode(ARGV[2]), cjson.decode(ARGV[3])
for name, entry in pairs(fields) do
  -- The answer to an earlier try was lost, and that one has paid.
  if redis.call('HSETNX', KEYS[2], name, entry) == 0 then return 0 end
end
-- Unlike HINCRBY, this is logged as its sum, so it counts once if it is on the disk twice.
for name, count in pairs(usage.counts) do redis.call('HINCRBYFLOAT', KEYS[1], name, count) end
if usage.cost > 0 then redis.call('HINCRBYFLOAT', KEYS[1], 'cost', usage.cost) end
for _, model in ipairs(usage.models) do redis.call('HSET', KEYS[1], 'model:' .. model, '') end
return 1
