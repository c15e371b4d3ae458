-- A cancelled job's handler may still be running. Its key and its group's slot stay taken until its worker reports that
-- the handler has settled, or for 30 seconds.

local call = require('call')
local LINGERING, UNTIL = call.base .. 'lingering', call.base .. 'lingering:until'
local lingering = {}

function lingering.begin(job)
  local time = call.now + 30 * 1000000
  redis.call('HSET', LINGERING, job.id, cmsgpack.pack({ key = job.traits.key, group = job.traits.group }))
  redis.call('ZADD', UNTIL, time, job.id)
  require('delayed').expect(time)
end

function lingering.release(id)
  local packed = redis.call('HGET', LINGERING, id)
  if not packed then return end
  redis.call('HDEL', LINGERING, id)
  redis.call('ZREM', UNTIL, id)
  local held = cmsgpack.unpack(packed)
  if held.group then require('groups').freeSlot(held.group) end
  if held.key then require('keys').release(held.key, id) end
end

return lingering
