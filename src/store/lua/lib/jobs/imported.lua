-- Adds jobs that come from another library with a `past`: nothing -> delayed, waiting or dead. They exist already, so
-- neither `maxWaiting` nor a key may turn one away. A job whose key is taken comes without it.

local call = require('core.call')
local admission, details, keys = require('jobs.admission'), require('jobs.details'), require('jobs.keys')

local function restore(job, past)
  local now = string.format('%d\t', call.ms)
  job.stamp, job.metadata.failed = string.format('%013d000', past.enqueuedAt), past.failed
  for number, run in ipairs(past.runs) do
    require('jobs.runs').add(
      job,
      run,
      { outcome = 'failed', error = true, isFinal = past.death and number == #past.runs }
    )
  end
  for _, line in ipairs(past.logs) do
    details.append(job, 'log', now .. line, CONST.KEPT_LOGS)
  end
  if past.progress then details.write(job, 'progress', now .. past.progress) end
end

local function add(job, due, past)
  local metadata = job.metadata
  restore(job, past)
  metadata.dueAt = past.dueAt
  if metadata.key and (past.death or keys.holder(metadata.key)) then metadata.key = nil end
  if metadata.key then keys.write(metadata.key, { id = job.id }) end
  if not past.death then return admission.add(job, due) end
  require('core.tallies').add('enqueued', 1)
  require('jobs.lifecycle').finish(job, 'dead', past.death)
end

return function(terms, args, from)
  local last = #args - terms.large - FIELD.newJob.COUNT
  require('jobs.versions').stamp(terms.version, args, from, last)
  for at = from, last, FIELD.newJob.COUNT do
    local job, due = admission.parse(args[at + FIELD.newJob.id], args[at + FIELD.newJob.text], terms.sentAt, args)
    add(job, due, job.past)
  end
end
