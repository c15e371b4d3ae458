-- Finds the job that has waited longest among those that could start now, for `boostAfter`.

local state = require('queue').state
local waiting = require('waiting')
local boost = {}

-- Visits the first member of each priority band of a sorted set.
local function eachBand(key, band, visit)
  local from = 0
  while true do
    local first = redis.call('ZRANGEBYSCORE', key, from, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)
    if not first[1] then return end
    visit(first[1])
    from = (math.floor(first[2] / band) + 1) * band
  end
end

-- Returns { effort } and, if a job was ready before `cutoff`, its `priority`, or its `group` and `id`.
function boost.oldest(cutoff)
  local best = { effort = 0 }
  local function consider(readyAt, priority, group, id)
    best.effort = best.effort + 1
    if readyAt and tonumber(readyAt) < cutoff then
      cutoff, best.priority, best.group, best.id = tonumber(readyAt), priority, group, id
    end
  end
  for _, priority in ipairs(require('priorities').all()) do
    consider(redis.call('ZRANGE', waiting.key(priority), 0, 0, 'WITHSCORES')[2], priority)
  end
  if state.hasGroups then
    local groups = require('groups')
    eachBand(groups.READY, groups.BAND, function(name)
      eachBand(groups.key(name), groups.BAND, function(id)
        consider(redis.call('ZSCORE', groups.GROUPED, id), nil, name, id)
      end)
    end)
  end
  return best
end

return boost
