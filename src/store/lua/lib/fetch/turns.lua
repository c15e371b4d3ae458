-- Which waiting jobs go next, in a queue that uses priorities, groups or `boostAfter`.
-- The highest priority goes first. Within it, jobs that have no group take their turn as one more group.

local call = require('core.call')
local queue = require('core.queue')
local waiting = require('jobs.waiting')
local priorities = require('jobs.priorities')
local state = queue.state
local turns = {}

local function highestPriority()
  while true do
    local top = state.priorities and state.priorities[1]
    if (not top or top < 0) and redis.call('EXISTS', waiting.key(0)) == 1 then return 0 end
    if not top or redis.call('EXISTS', waiting.key(top)) == 1 then return top end
    priorities.drop(top)
  end
end

local function takeUngrouped(ids, priority, count)
  for _, id in ipairs((waiting.pop(priority, count))) do
    ids[#ids + 1] = id
  end
end

-- Takes up to `count` ids, and says whether more could start.
function turns.take(count, boostAfter)
  local groups = state.hasGroups and require('limits.groups')
  local ids, priority, effort = {}, highestPriority(), 0
  while true do
    local groupPriority, groupTurn
    if groups then
      groupPriority, groupTurn = groups.first()
    end
    if not (priority or groupPriority) then return ids, false end
    if #ids >= count or effort > 2000 then return ids, true end

    local overdue
    if boostAfter then
      state.boostsNext = not state.boostsNext or nil
      local top = math.max(priority or -100, groupPriority or -100)
      if not state.boostsNext then overdue = require('fetch.boost').pick(call.now - boostAfter * 1000, top) end
    end
    effort = effort + 4 + (overdue and overdue.effort or 0)

    local tied = groupPriority == priority
    if overdue and overdue.group then
      groups.start(groups.takeEarly(overdue.group), ids, overdue.priority)
    elseif overdue and overdue.priority then
      takeUngrouped(ids, overdue.priority, 1)
      priority = highestPriority()
    elseif
      groupPriority and (not priority or groupPriority > priority or tied and groupTurn < (state.ungroupedTurn or 0))
    then
      local names =
        groups.takeNext(groupPriority, tied and state.ungroupedTurn or nil, boostAfter and 1 or count - #ids)
      groups.start(names, ids)
      effort = effort + #names
    else
      takeUngrouped(ids, priority, (tied or boostAfter) and 1 or count - #ids)
      if tied then state.ungroupedTurn = groups.nextTurn() end
      priority = highestPriority()
    end
  end
end

return turns
