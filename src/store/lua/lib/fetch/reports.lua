-- What a worker says of a run that was more than a plain job completing.
-- `Report` in src/protocol/calls/fetching.ts has its fields. `text` is the result, or else the run as JSON.

local queue = require('core.queue')
local lifecycle = require('jobs.lifecycle')
local state = queue.state
local counters = queue.counters
local reports = {}

local function complete(job, report, text, ending)
  local metadata = job.metadata
  if report.keepResult or metadata.waiters or metadata.replyTo then
    ending.result, ending.resultError = text ~= '' and text or nil, report.resultError
    if ending.result then require('jobs.details').write(job, 'result', text) end
    if ending.resultError then require('jobs.details').write(job, 'resultError', cjson.encode(report.resultError)) end
  end
  if metadata.parent then ending.forParent = { result = text, resultError = report.resultError } end
  lifecycle.finish(job, 'completed', ending)
end

local function hold(job, report)
  local owner = report.hold == 'queue' and state
    or job.metadata.group and require('limits.groups').open(job.metadata.group)
  if owner then require('limits.holds').extend(owner, report.delay) end
end

-- Returns true if the worker takes the job for dead, and it is not.
local function apply(job, report, text, ending)
  if report.bytes then job.metadata.noteBytes = (job.metadata.noteBytes or 0) + report.bytes end
  -- A job that is handed back unstarted has no run to record.
  if text ~= '' and report.outcome ~= 'completed' then require('jobs.runs').add(job, text, report) end
  if job.metadata.crashes and require('fetch.suspects').onReport(job, report) then return end
  if job.metadata.group then require('limits.groups').freeSlot(job.metadata.group) end
  if report.outcome == 'completed' then return complete(job, report, text, ending) end

  if report.wake then return require('workflows.suspension').begin(job, report.wake) end
  if report.hold then hold(job, report) end
  if report.isUnstarted then require('limits.limits').refund(job, ending.startedAt * 1000) end
  if report.outcome == 'postponed' then require('core.tallies').add('departed', 1) end
  if report.outcome == 'failed' then
    job.metadata.failed = (job.metadata.failed or 0) + 1
    if job.metadata.schedule then job.metadata.retrySignature = report.signature end
    job.metadata.split = report.split or job.metadata.split
    require('stats.failures').add(report.error, text)
  end
  local retryIn = report.mayBeShared and require('jobs.sharing').retryDelay(job)
  if retryIn then
    lifecycle.requeue(job, retryIn)
    return true
  elseif report.isFinal then
    ending.error, ending.signature = report.error, report.signature
    lifecycle.finish(job, 'dead', ending)
  else
    lifecycle.requeue(job, report.delay, report.hold)
  end
end

-- Applies the reports that follow `args[from]`. `values` has the claims that this call has already changed, and gets the rest.
function reports.applyAll(args, from, values, worker, refused)
  local claims, records = require('fetch.claims'), require('jobs.records')
  local opened, decoded = {}, {}
  for at = from, #args - 1, FIELD.reportedRun.COUNT do
    local token, id = args[at + FIELD.reportedRun.token], args[at + FIELD.reportedRun.id]
    local report, text = args[at + FIELD.reportedRun.report], args[at + FIELD.reportedRun.text]
    local claim = opened[token] or claims.open(values[token] or redis.call('HGET', queue.held, token))
    opened[token] = claim
    if claims.take(claim, id, refused) then
      counters.running = counters.running - 1
      local job = records.load(id)
      decoded[report] = decoded[report] or cjson.decode(report)
      if job and apply(job, decoded[report], text, { startedAt = claim.startedAt, worker = worker }) then
        refused[#refused + 1] = id
      end
    else
      require('fetch.lingering').release(id, token)
    end
  end
  for token, claim in pairs(opened) do
    values[token] = claims.close(claim)
  end
  return refused
end

return reports
