-- Jobs whose worker died under them. Any job may be in a crash, so that alone never makes one dead. After two it is a
-- suspect, whose runs begin with a trial (src/worker/run/trials.ts), and only a crash in its trial adds to its blame.
-- A suspect keeps its group's slot while it waits.

local call = require('core.call')
local queue = require('core.queue')
local records = require('jobs.records')
local lifecycle = require('jobs.lifecycle')
local SUSPECTS = require('jobs.placement').SUSPECTS
local CANDIDATES = 20
local suspects = {}

local function verdict(job, worker, policy)
  if policy.delivery == 'at-most-once' then
    return {
      name = 'RailError',
      code = 'INTERRUPTED',
      message = 'The run was interrupted: worker ' .. worker .. ' died, and this queue delivers at most once.',
    }
  elseif (job.metadata.blame or 0) >= CONST.DEAD_AT_BLAME then
    return {
      name = 'RailError',
      code = 'INTERRUPTED',
      message = 'This job keeps killing its worker: the process crashed or hung under it, even when it ran alone. '
        .. 'Look for a crash, an endless loop or too much memory in its handler.',
    }
  end
end

function suspects.passTrial(job)
  local metadata = job.metadata
  local blame = (metadata.blame or 0) - CONST.BLAME_FOR_PASS
  if metadata.onTrial then metadata.blame = blame > 0 and blame or nil end
  metadata.onTrial = nil
end

-- Puts back a job that has been in crashes, with no delay. Returns whether it keeps its group's slot.
local function requeue(job)
  if (job.metadata.crashes or 0) < CONST.SUSPECT_CRASHES then return lifecycle.requeue(job) end
  if lifecycle.endIfPointless(job) then return false end
  records.save(job)
  redis.call('ZADD', SUSPECTS, records.readyAt(job), job.id)
  queue.state.hasSuspects, queue.hasNews = true, true
  if queue.state.isWatched then require('watch.updates').entered(job.id, 'waiting') end
  return true
end

-- Takes in the report of a job that has been in crashes. Returns whether that has put it back among the suspects.
function suspects.onReport(job, report)
  local metadata = job.metadata
  if report.outcome ~= 'interrupted' then
    suspects.passTrial(job)
    -- It stays a suspect, but its trials hold up other jobs for less long.
    if metadata.crashes > CONST.SUSPECT_CRASHES then metadata.crashes = metadata.crashes - 1 end
    return false
  end
  metadata.onTrial = nil
  if report.isFinal then return false end
  if not requeue(job) and metadata.group then require('limits.groups').freeSlot(metadata.group) end
  return true
end

-- Takes back a job from a dead worker. Returns the error if that makes the job dead.
-- One that `hasStopped` had been told to end, so the job did not kill it.
function suspects.recover(job, ending, policy, hasStopped)
  local metadata = job.metadata
  -- A job that has recorded new work since its last crash starts afresh.
  if not metadata.crashes then
    metadata.blame, metadata.onTrial = nil, nil
  end
  if not hasStopped then
    metadata.crashes, metadata.crashedWithin = (metadata.crashes or 0) + 1, call.ms - ending.startedAt
    if metadata.onTrial then metadata.blame = (metadata.blame or 0) + CONST.BLAME_FOR_CRASH end
  end
  metadata.onTrial = nil
  ending.error = verdict(job, ending.worker, policy)
  lifecycle.noteLostRun(job, hasStopped and 'interrupted' or 'crashed', ending)
  require('core.tallies').add('recovered', 1)
  if ending.error then lifecycle.finish(job, 'dead', ending) end
  local keepsSlot = not ending.error and requeue(job)
  if metadata.group and not keepsSlot then require('limits.groups').freeSlot(metadata.group) end
  return ending.error
end

local function mayStart(job)
  if not job.metadata.group then return true end
  local groups = require('limits.groups')
  local group = groups.open(job.metadata.group)
  if groups.restsUntil(group) > call.now then return false end
  groups.charge(group)
  return true
end

-- The suspects that could start next. The likeliest killer is first, so that it dies before the others start again:
-- the one with the most blame, and else the newest, since the older ones ran well until it came.
local function candidates()
  local jobs = {}
  for rank, id in ipairs(redis.call('ZREVRANGE', SUSPECTS, 0, CANDIDATES - 1)) do
    local job = records.load(id)
    if not job then
      redis.call('ZREM', SUSPECTS, id)
    elseif lifecycle.isExpired(job) then
      require('jobs.places').remove(job)
      lifecycle.finish(job, 'expired', {})
    elseif (job.metadata.version or 1) > queue.workerVersion then
      -- The worker that claims it from there hands it back to the suspects.
      require('jobs.places').remove(job)
      require('jobs.versions').setAside(job)
    else
      job.order = rank - (job.metadata.blame or 0) * CANDIDATES
      jobs[#jobs + 1] = job
    end
  end
  table.sort(jobs, function(a, b)
    return a.order < b.order
  end)
  return jobs
end

-- Returns the id of a suspect that may start now.
function suspects.take()
  local taken
  for _, job in ipairs(candidates()) do
    if mayStart(job) then
      taken = job.id
      redis.call('ZREM', SUSPECTS, taken)
      break
    end
  end
  queue.state.hasSuspects = redis.call('EXISTS', SUSPECTS) == 1 or nil
  return taken
end

return suspects
