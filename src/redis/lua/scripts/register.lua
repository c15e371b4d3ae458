#!lua flags=allow-oom
-- Enters a worker's new epoch in the registry, or with no more arguments than the epoch, takes it out.
-- ARGV: clock, epoch, lease, what it says of itself as JSON, '1' if it takes its id from any epoch that has it.
-- Reply: the time, or nothing if another epoch has the id.

local registry = require('registry')
local epoch = ARGV[2]
if not ARGV[3] then return registry.remove(epoch) end

local info = cjson.decode(ARGV[4])
local other = redis.call('HGET', registry.IDS, info.id)
if other and other ~= epoch then
  if ARGV[5] ~= '1' then return nil end
  registry.remove(other, true)
end
info.startedAt = registry.ms
redis.call('HSET', registry.WORKERS, epoch, cjson.encode(info))
redis.call('HSET', registry.IDS, info.id, epoch)
-- However short the lease, the heartbeat's thread needs a moment to start.
registry.renew(epoch, math.max(tonumber(ARGV[3]), registry.SILENCE))
return require('call').ms
