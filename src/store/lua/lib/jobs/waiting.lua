-- Due jobs that have no group: one sorted set per priority, scored by when each became ready.
-- At priority 0, a member may stand for several jobs: see bundles.lua.

local call = require('core.call')
local queue = require('core.queue')
-- Claims of fewer jobs take a bundle apart, which costs less than rewriting it for each of them.
local SMALL_CLAIM = 4
local waiting = {}

function waiting.key(priority)
  return priority == 0 and call.base .. 'waiting' or call.base .. 'waiting:' .. priority
end

-- Takes the first `count` ids, and says whether any are left.
function waiting.pop(priority, count)
  local key, hasBundles = waiting.key(priority), priority == 0 and queue.state.hasBundles
  if hasBundles and count >= SMALL_CLAIM then return require('jobs.bundles').pop(count) end
  local ids = redis.call('ZRANGE', key, '0', count == 1 and '1' or string.format('%d', count))
  local more = #ids > count
  if more then ids[count + 1] = nil end
  if hasBundles and (not more or string.find(table.concat(ids), ',', 1, true)) then
    return require('jobs.bundles').pop(count, true)
  end
  if #ids > 0 then redis.call('ZREMRANGEBYRANK', key, '0', #ids == 1 and '0' or string.format('%d', #ids - 1)) end
  return ids, more
end

return waiting
