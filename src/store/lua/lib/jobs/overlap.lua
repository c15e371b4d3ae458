-- What a schedule with `overlap: 'skip'` does about its unfinished job, when it wants to make another.

local records = require('jobs.records')
local state = require('core.queue').state
local overlap = {}

-- The error of a job that is doing nothing but wait for a retry.
local function retryCause(job)
  local metadata = job.metadata
  local found = metadata.failed and metadata.errorRun == metadata.runs and require('jobs.places').find(job)
  if not (found and (found.place.key == 'delayed' or found.state == 'waiting')) then return nil end
  local run = cjson.decode(require('jobs.runs').read(job, metadata.errorRun) or '{}')
  local latest = run.repeats and run.repeats[#run.repeats] or run
  -- A job that has suspended since that run has got past the failure.
  return run.outcome == 'failed' and (metadata.suspendedAt or 0) <= latest.startedAt and run.error
end

-- Returns the schedule's job, if it still stands in the way. One that only waits for a retry gives way: it is made dead
-- with its error, and added to `died`. Under `missed: 'all'` no tick may be lost, so that job stays.
function overlap.obstacle(schedule, died)
  local job = require('jobs.schedules').activeJob(schedule)
  local error = job and cjson.decode(schedule.policies).missed ~= 'all' and retryCause(job)
  if not error then return job end
  require('jobs.places').remove(job)
  require('jobs.lifecycle').finish(job, 'dead', { error = error, signature = job.metadata.retrySignature })
  died[#died + 1] = { id = job.id, record = records.save(job), error = error }
end

-- Of the schedules that have missed a tick because their job is delayed or suspended, the one whose job is oldest.
function overlap.blocked()
  local noted = state.blockedSchedule
  local schedule = noted and require('jobs.schedules').load(noted.name)
  return schedule and schedule.activeJob == noted.jobId and not schedule.paused and noted or nil
end

-- `job` is the `obstacle` of a tick. One that waits or runs shows in the backlog, or ends by its timeout.
function overlap.noteBlocked(name, job)
  local found = job.stamp and require('jobs.places').find(job)
  if not found or found.state == 'waiting' then return end
  local oldest, since = overlap.blocked(), job.metadata.dueAt or math.floor(job.stamp / 1000)
  if not oldest or since < oldest.since then state.blockedSchedule = { name = name, jobId = job.id, since = since } end
end

return overlap
