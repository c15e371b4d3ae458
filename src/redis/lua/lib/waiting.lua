-- Due jobs that have no group: one sorted set per priority, scored by when each became ready.

local base = require('call').base
local waiting = {}

function waiting.key(priority)
  return priority == 0 and base .. 'waiting' or base .. 'waiting:' .. priority
end

-- Takes the first `count` ids, and says whether any are left.
function waiting.pop(priority, count)
  local key = waiting.key(priority)
  local ids = redis.call('ZRANGE', key, '0', count)
  local more = #ids > count
  if more then ids[count + 1] = nil end
  if #ids > 0 then redis.call('ZREMRANGEBYRANK', key, '0', #ids - 1) end
  return ids, more
end

return waiting
