-- Takes the jobs that a worker may start now.

local call = require('core.call')
local queue = require('core.queue')
local counters = queue.counters

-- Returns their ids and records, whether more could start, and the time at which a limit lifts.
-- `policy` is given only if it limits or reorders starts.
return function(want, policy, takesSuspect)
  local state = queue.state
  if state.paused or state.repair and require('repair.progress').holdsClaims() then return {}, {}, false end
  if state.heldUntil and require('limits.holds').endOf(state) then return {}, {}, false, state.heldUntil end
  local room = policy and require('limits.limits').room() or math.huge
  local suspect = takesSuspect and want > 0 and room > 0 and require('fetch.suspects').take()
  -- A suspect comes alone, so that nothing else starts with it.
  if suspect then want = 1 end
  local count = math.max(0, math.min(want, room) - (suspect and 1 or 0))

  local hasNewerLeft = state.hasNewer and require('jobs.versions').putBack(count)
  local ids, more
  if state.priorities or state.hasGroups then
    ids, more = require('fetch.turns').take(count, policy and policy.boostAfter)
  else
    ids, more = require('jobs.waiting').pop(0, count)
  end
  if suspect then table.insert(ids, 1, suspect) end
  more = more or hasNewerLeft

  local found = #ids > 0 and redis.call('HMGET', call.base .. 'jobs', unpack(ids)) or {}
  local isUsable = not queue.sifts
  for at = 1, #ids do
    if not found[at] then isUsable = false end
  end
  if not isUsable then more = require('fetch.dropUnusable')(ids, found) or more end

  if state.feed and not more then more = require('topics.feed').read(math.min(want, room) - #ids, ids, found) end
  counters.running = counters.running + #ids
  if state.isWatched then require('watch.updates').allEntered(ids, 'running') end
  if not policy then return ids, found, more end
  local isFull, liftsAt = require('limits.limits').charge(#ids)
  return ids, found, more and not isFull, (more or state.hasSuspects) and liftsAt or nil
end
