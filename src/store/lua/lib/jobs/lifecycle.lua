-- The transitions of a job that has been taken from its place or from its worker. Each is written here once.
-- An `ending` is { error, signature, result, resultError, forParent, startedAt, worker, lingers }, all optional.

local call = require('core.call')
local queue = require('core.queue')
local records = require('jobs.records')
local counters = queue.counters
local lifecycle = {}

-- Ends a job as completed, dead, cancelled, expired or removed, and frees all that it held but its group's slot.
function lifecycle.finish(job, outcome, ending)
  local metadata = job.metadata
  require('core.tallies').add(outcome == 'dead' and 'died' or outcome, 1)
  if outcome ~= 'completed' and records.readyAt(job) <= math.max(call.now, queue.counters.stamp) then
    -- It was due, so the backlog is shorter by it.
    counters.aside = counters.aside + 1
    if outcome ~= 'dead' then require('core.tallies').add('departed', 1) end
  end
  if metadata.group then require('limits.groups').unpin(job) end
  if metadata.key then require('jobs.keys').release(metadata.key, job.id, ending.lingers) end
  if metadata.key then require('jobs.latest').note(job) end
  if metadata.schedule and not ending.lingers then require('jobs.schedules').jobEnded(job, outcome) end
  if metadata.waiters or metadata.replyTo then require('jobs.replies').send(job, outcome, ending) end
  if metadata.parent then require('workflows.children').onEnded(job, outcome, ending.forParent or ending) end
  if (metadata.families or 0) > 0 then require('workflows.families').abandon(job) end
  if queue.state.feed then require('topics.feed').acknowledge(job.id) end
  if queue.state.isWatched then require('watch.updates').ended(job.id, outcome, ending) end

  if outcome == 'removed' then return records.delete(job) end
  if outcome ~= 'completed' then metadata.state = outcome end
  if outcome == 'dead' then return require('jobs.dead').add(job, ending.error, ending.signature) end
  -- A record that stands nowhere is that of a completed job, so it is rewritten only if there is more to say.
  if outcome ~= 'completed' or ending.result or ending.resultError then records.save(job, true) end
  require('jobs.archive').add(job, outcome, ending)
end

-- Whether it is too late for the job to start at `time`, in microseconds. By default, now.
function lifecycle.isExpired(job, time)
  return (job.metadata.expiresAt or math.huge) * 1000 < (time or call.ms * 1000)
end

function lifecycle.expireIfLate(id, record)
  local job = records.mayHave(record, '"expiresAt":') and records.parse(id, record)
  if not (job and lifecycle.isExpired(job)) then return false end
  lifecycle.finish(job, 'expired', {})
  return true
end

-- Ends a job that should not run again after all: a newer one follows it, or it would expire first.
-- Without a `delay` its run was cut off or never began, and a workflow that is under way does not give way for that.
function lifecycle.endIfPointless(job, delay)
  local metadata = job.metadata
  local entry = metadata.key and (delay or not metadata.suspendedAt) and require('jobs.keys').holder(metadata.key)
  local outcome = entry and entry.follower and 'cancelled'
    or lifecycle.isExpired(job, call.now + (delay or 0) * 1000) and 'expired'
  if outcome then lifecycle.finish(job, outcome, {}) end
  return outcome
end

-- Lets a job run again: after `delay` milliseconds, or else from the place that it had.
-- A job that `holds` the others back for that time comes back to its place too.
function lifecycle.requeue(job, delay, holds)
  local due = call.now + (delay or 0) * 1000
  if lifecycle.endIfPointless(job, delay) then return end
  local placement = require('jobs.placement')
  if delay then
    -- As text, since cjson would round it.
    job.metadata.place = holds and (job.metadata.place or string.format('%d', records.readyAt(job))) or nil
    job.metadata.readyAt = math.floor(due / 1000)
  end
  records.save(job)
  if job.metadata.group then require('limits.groups').pin(job) end
  if delay then
    placement.put(job, due)
  else
    placement.makeReady(job, records.readyAt(job), true)
  end
end

-- dead -> waiting, with fresh attempts.
function lifecycle.revive(job)
  require('jobs.dead').remove(job)
  for _, name in ipairs(CONST.RESET_BY_RETRY) do
    job.metadata[name] = nil
  end
  if job.metadata.families then job.metadata.retries = (job.metadata.retries or 0) + 1 end
  job.metadata.readyAt = call.ms
  records.save(job)
  require('jobs.placement').put(job)
  counters.aside = counters.aside - 1
end

-- Records a run that ended with no report from its worker.
function lifecycle.noteLostRun(job, outcome, ending)
  local run = {
    attempt = (job.metadata.failed or 0) + 1,
    worker = ending.worker,
    startedAt = ending.startedAt,
    outcome = outcome,
    error = ending.error,
  }
  require('jobs.runs').add(job, cjson.encode(run), run)
end

return lifecycle
