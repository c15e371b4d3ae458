-- The queue's latest enqueue time lies ahead, so the server's clock has stepped back. New jobs must still wait behind those
-- that have such times. Once none of those is waiting, enqueue times are true again.

local now = require('core.call').now

-- Returns the earliest time that keeps the order.
return function()
  local latest = now
  for _, priority in ipairs(require('jobs.priorities').all()) do
    local last = redis.call('ZRANGE', require('jobs.waiting').key(priority), -1, -1, 'WITHSCORES')[2]
    latest = math.max(latest, math.floor(tonumber(last) or 0))
  end
  return math.min(latest, require('core.queue').counters.stamp)
end
