-- Puts a job that is to run among the delayed, or among the waiting: alone, or in its group.

local call = require('core.call')
local queue = require('core.queue')
local base = call.base
local placement = { SUSPECTS = base .. 'suspects', FOLLOWERS = base .. 'followers' }

-- The server is slow to turn a number into text, and the jobs of one call mostly share a score.
local lastScore, lastText

local function scoreText(score)
  if score ~= lastScore then
    lastScore, lastText = score, type(score) == 'string' and score or string.format('%.17g', score)
  end
  return lastText
end

function placement.makeReady(job, readyAt, atFront)
  local priority = job.metadata.priority or 0
  if queue.state.isWatched then require('watch.updates').entered(job.id, 'waiting') end
  if job.metadata.place then
    readyAt, atFront = job.metadata.place, true
  end
  if job.metadata.group then return require('limits.groups').add(job, readyAt, atFront) end
  if priority ~= 0 then require('jobs.priorities').add(priority) end
  redis.call('ZADD', require('jobs.waiting').key(priority), scoreText(readyAt), job.id)
  queue.hasNews = true
end

-- `due` is in microseconds. Without it, the job is ready now.
function placement.put(job, due)
  -- A job joins its group when it is due, so it queues behind any that are overdue and have yet to join theirs.
  local mustQueue = job.metadata.group and (queue.state.nextDue or math.huge) <= call.now
  if mustQueue or due and due > call.now then
    require('jobs.delayed').add(job.id, math.max(due or 0, call.now))
  else
    placement.makeReady(job, due or math.max(call.now, queue.counters.stamp))
  end
end

return placement
