-- Which jobs are in history. A record does not say so, so a repair lists them in the hash `repair:finished`, each with
-- the position of its entry.

local state = require('core.queue').state
local counters = require('core.queue').counters
local retention = require('jobs.retention')
local split = require('core.split')
local FINISHED = require('repair.progress').FINISHED
local finished = {}

-- Lists the jobs of the entries that are not listed yet, up to about `most`. Returns whether it came to the end.
-- An id that has no record, or that an earlier entry has too, is struck from its entry.
function finished.catchUp(most)
  local repair, trimmed = state.repair, counters.trimmed
  repair.listed = math.max(repair.listed or 0, trimmed)
  while most > 0 do
    local text = redis.call('LINDEX', retention.KEY, repair.listed - trimmed)
    if not text then return true end
    local ids = split(retention.parse(text).ids)
    for _, id in ipairs(ids) do
      local isSound = require('jobs.records').exists(id) and redis.call('HSETNX', FINISHED, id, repair.listed) == 1
      if not isSound then retention.strike(repair.listed, id) end
    end
    repair.listed, most = repair.listed + 1, most - #ids - 1
  end
  return false
end

-- The position of the job's entry, if it has one.
function finished.positionOf(id)
  return tonumber(redis.call('HGET', FINISHED, id))
end

return finished
