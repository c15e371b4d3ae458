-- The sorted sets in which jobs stand, by the table in src/protocol/places.ts. Each place is { key, state, splitBy, isTimed }.

local call = require('core.call')
local state = require('core.queue').state
local PLACES = CONST.PLACES
local places = {}

-- For a place that is many sets: those that exist, as { key, priority, version }, and the key that would have a job.
local SPLITS = {
  priorities = {
    sets = function()
      local sets = {}
      for at, priority in ipairs(require('jobs.priorities').all()) do
        sets[at] = { key = require('jobs.waiting').key(priority), priority = priority }
      end
      return sets
    end,
    keyOf = function(job)
      return require('jobs.waiting').key(job.metadata.priority or 0)
    end,
  },
  versions = {
    sets = function()
      return state.hasNewer and require('jobs.versions').sets() or {}
    end,
    keyOf = function(job)
      return job.metadata.version and require('jobs.versions').keyOf(job)
    end,
  },
}

-- Visits every sorted set, in the order of a listing, with its place and a number that rises in that order.
function places.each(visit)
  for index, place in ipairs(PLACES) do
    for _, set in ipairs(place.splitBy and SPLITS[place.splitBy].sets() or { { key = call.base .. place.key } }) do
      visit(set.key, place, (index * 1000 - (set.priority or 0)) * 1e6 + (set.version or 0))
    end
  end
end

-- Returns where the job stands, as { key, place, score, state, bundle }; or nothing if it is running or in history.
function places.find(job)
  for _, place in ipairs(PLACES) do
    local key = not place.splitBy and call.base .. place.key or SPLITS[place.splitBy].keyOf(job)
    local score = key and tonumber(redis.call('ZSCORE', key, job.id))
    local bundle = not score and place.key == 'waiting' and state.hasBundles and require('jobs.unbundling').find(job)
    if score or bundle then
      local isDue = place.isTimed and score <= call.now
      return {
        key = key,
        place = place,
        score = score or tonumber(job.stamp),
        state = isDue and 'waiting' or place.state,
        bundle = bundle,
      }
    end
  end
end

-- What else must be done when a job leaves the place of this key.
local function leave(key, job)
  local group = job.metadata.group
  if not group then return end
  if key == 'grouped' then require('limits.groups').remove(group, job.id) end
  -- Only a job that has run keeps its ordered group waiting while it is away.
  if key == 'newer' and not job.metadata.runs then require('limits.groups').unpin(job) end
  if key == 'suspects' then require('limits.groups').freeSlot(group) end
end

-- Takes an unfinished job out of wherever it stands, and returns that sorted set.
function places.remove(job)
  local found = not job.metadata.state and places.find(job)
  if not found then return nil end
  if found.bundle then
    require('jobs.unbundling').remove(job, found.bundle)
  else
    redis.call('ZREM', found.key, job.id)
  end
  leave(found.place.key, job)
  return found.key
end

return places
