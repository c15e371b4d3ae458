-- A queue's backlog between its minutes. These fields of `state` follow it without a command:
--   aside      jobs that are neither waiting, running nor completed. Each reading puts it right
--   departed   how often a due job has left otherwise than by completing or failing
--   peak, peakRunning, peakAge   the highest since the minute's reading
--   readAt     when the next reading is due, if a backlog lasts until then
--   isLate     the oldest job has been seen to wait longer than `alertAfter`, and not since to wait under half of that
-- The list `moments` has those readings for at least two minutes, which is how long health goes by one.

local call = require('core.call')
local state = require('core.queue').state
local counters = require('core.queue').counters
local MOMENTS, KEPT = call.base .. 'moments', 240
local LEAST_GAP, MOST_GAP = 1000, 5000
local backlog = { MOMENTS = MOMENTS }

-- Every job that has become due is still waiting or running, or has left in one of three ways.
function backlog.arrived(census)
  local left = counters.completed + (state.failedAttempts or 0) + (state.departed or 0)
  return census.counts.waiting + math.max(0, counters.running) + left
end

-- The queue as it was at `ms`, before its last `published` events came and its last `due` jobs fell due:
--   <at> <waiting> <running> <age of the oldest waiting> <enqueued> <completed> <failed attempts> <arrived>
function backlog.reading(census, ms, published, due)
  return string.format(
    '%d %d %d %d %d %d %d %d',
    ms,
    census.counts.waiting - published - due,
    math.max(0, counters.running),
    math.max(0, census.oldestWaitingMs - (call.ms - ms)),
    counters.enqueued + census.unread - published,
    counters.completed,
    state.failedAttempts or 0,
    backlog.arrived(census) - published - due
  )
end

-- Overdue jobs that no worker has moved yet stay aside, since moving them will count them.
-- Returns whether the oldest job has waited longer than `alertAfter`.
function backlog.calibrate(census)
  local placed = census.counts.waiting - census.unread - census.overdue
  counters.aside = counters.enqueued - counters.completed - counters.running - placed
  counters.peak = math.max(counters.peak, census.counts.waiting)
  counters.peakAge = math.max(counters.peakAge, census.oldestWaitingMs)
  -- A young backlog is read sooner, so that health can soon tell which way it is going.
  local age, alertAfter = census.oldestWaitingMs, require('limits.policy').alertAfter or math.huge
  local gap = math.max(LEAST_GAP, math.min(MOST_GAP, math.floor(age / 4)))
  -- The first change after the oldest job has become late takes a reading, before it can take that job away.
  counters.readAt = call.ms + (age > alertAfter and gap or math.min(gap, alertAfter - age + 1))
  local isLate = age > (state.isLate and alertAfter / 2 or alertAfter)
  state.isLate = isLate and census.counts.waiting > census.overdue or nil
  return age > alertAfter
end

function backlog.sample()
  local census = require('stats.census')()
  local wasLate, isOver = state.isLate, backlog.calibrate(census)
  -- A backlog whose age stays just under `alertAfter` is read far more often than is worth keeping.
  local sinceLast = call.ms - tonumber(string.match(redis.call('LINDEX', MOMENTS, -1) or '0', '%d+'))
  if math.abs(sinceLast) < LEAST_GAP and not isOver and state.isLate == wasLate then return end
  redis.call('RPUSH', MOMENTS, backlog.reading(census, call.ms, 0, 0))
  redis.call('LTRIM', MOMENTS, -KEPT, -1)
end

return backlog
