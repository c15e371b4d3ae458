-- All that waits for a time: delayed and suspended jobs, resting groups, and what cancelled runs still hold.
-- `state.nextDue` is never later than the earliest of them, so until then a claim looks at none.

local call = require('core.call')
local queue = require('core.queue')
local state, base = queue.state, call.base
local counters = queue.counters
local DELAYED = base .. 'delayed'
local BATCH = 500
local delayed = { KEY = DELAYED }

-- A worker must learn of a new earliest time, to set its timer by it.
function delayed.expect(time)
  if not state.nextDue or time < state.nextDue then
    state.nextDue, queue.hasNews = time, true
  end
end

function delayed.add(id, time)
  redis.call('ZADD', DELAYED, time, id)
  counters.aside = counters.aside + 1
  delayed.expect(time)
  if state.isWatched and time > call.now then require('watch.updates').entered(id, 'delayed') end
end

-- Takes what is due from a sorted set, as { member, score, ... }, and notes when the rest is.
local function takeDue(key)
  local due = redis.call('ZRANGEBYSCORE', key, '-inf', call.now, 'WITHSCORES', 'LIMIT', 0, BATCH)
  if #due > 0 then redis.call('ZREMRANGEBYRANK', key, 0, #due / 2 - 1) end
  local later = tonumber(redis.call('ZRANGE', key, 0, 0, 'WITHSCORES')[2])
  if later then state.nextDue = math.min(state.nextDue or later, later) end
  return due
end

local function promoteJobs(due)
  local ids, plain, mayHave = {}, {}, require('jobs.records').mayHave
  for at = 1, #due, 2 do
    ids[#ids + 1] = due[at]
  end
  for index, record in ipairs(redis.call('HMGET', base .. 'jobs', unpack(ids))) do
    local needsCare = record
      and (
        state.isWatched
        or mayHave(record, '"priority":')
        or mayHave(record, '"group":')
        or mayHave(record, '"place":')
      )
    if needsCare then
      require('jobs.placement').makeReady(require('jobs.records').parse(ids[index], record), due[index * 2])
    elseif record then
      local size = #plain
      plain[size + 1], plain[size + 2] = due[index * 2], ids[index]
    end
  end
  if #plain > 0 then redis.call('ZADD', require('jobs.waiting').key(0), unpack(plain)) end
  queue.hasNews = true
end

-- One bounded pass. If it leaves some behind, `state.nextDue` is in the past.
function delayed.promote()
  state.nextDue = nil
  if state.hasDeadSurplus then require('jobs.deadRetention')() end
  local due = takeDue(DELAYED)
  if #due > 0 then promoteJobs(due) end
  counters.aside = counters.aside - #due / 2
  due = state.hasSuspended and takeDue(base .. 'suspended') or {}
  if #due > 0 then promoteJobs(due) end
  counters.aside = counters.aside - #due / 2
  if state.hasGroups then
    local groups = require('limits.groups')
    due = takeDue(groups.RESTING)
    for at = 1, #due, 2 do
      groups.open(due[at])
    end
  end
  due = takeDue(base .. 'lingering:until')
  for at = 1, #due, 2 do
    require('fetch.lingering').release(due[at])
  end
end

return delayed
