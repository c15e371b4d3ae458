#!lua flags=allow-oom
-- Starts, renews and stops a process's watches on a queue, and tells it how each of those jobs stands now.

local call = require('core.call')
local queue = require('core.queue')
local watchers = require('watch.watchers')
local details = require('jobs.details')
local JOB_LEASE_MS, QUEUE_LEASE_MS = CONST.RECEIPT_MS, 30000

-- A job that stands nowhere has completed. During a repair it may instead be about to be put back, so one that has no
-- result to show counts as waiting until the repair has ended.
local function stateWithoutPlace(job)
  if require('fetch.running').has(job.id) then return 'running' end
  return queue.state.repair and not details.read(job, 'result') and 'waiting' or 'completed'
end

local function describe(job)
  local found = require('jobs.places').find(job)
  local state = job.metadata.state or found and found.state or stateWithoutPlace(job)
  local update = { id = job.id, state = state, progress = details.readProgress(job.id) }
  if state == 'completed' then
    local resultError = details.read(job, 'resultError')
    update.result, update.error = details.read(job, 'result') or nil, resultError and cjson.decode(resultError) or nil
  elseif state == 'dead' then
    update.error = require('jobs.runs').latestError(job)
  end
  update.isLast = state == 'completed' or job.metadata.state ~= nil or nil
  return update
end

local function look(by, value)
  local job = require('jobs.targets')(by, value)[1]
  if job then return describe(job) end
  local isUnread = by == 'id' and queue.state.feed and require('topics.feed').unreadEventOf(value)
  return isUnread and { id = value, state = 'waiting' }
end

-- Returns the job's update as JSON, if there is such a job.
local function apply(action, by, value)
  local receipts, receipt = require('core.receipts'), watchers.receiptOf(value, ARG.process)
  if action == 'stop' then
    receipts.drop({ receipt })
    return watchers.set(value, ARG.process)
  elseif action == 'all' then
    return watchers.set(watchers.EVERY_JOB, ARG.process, QUEUE_LEASE_MS)
  end
  local ending = action == 'renew' and receipts.answer(receipt) or ''
  if ending ~= '' then return ending end
  local update = look(by, value)
  if update and not update.isLast then
    -- A dead job that was retried has an ending from before.
    if action == 'start' then receipts.drop({ watchers.receiptOf(update.id, ARG.process) }) end
    watchers.set(update.id, ARG.process, JOB_LEASE_MS)
  end
  return update and cjson.encode(update)
end

local updates, wasWatched = {}, queue.state.isWatched
for at = ARG.COUNT, #ARGV - 1, FIELD.watchChange.COUNT do
  local action, by, value =
    ARGV[at + FIELD.watchChange.action], ARGV[at + FIELD.watchChange.by], ARGV[at + FIELD.watchChange.value]
  local update = apply(action, by, value)
  updates[#updates + 1] = type(update) == 'string' and update
end
watchers.setFlag()
-- A producer declares its queue again when it finds no `state`, so this makes none. The first change sets the flag.
if queue.state.isWatched ~= wasWatched and not queue.isNew then
  queue.beginChange()
  queue.save()
end
return { [FIELD.watched.at] = call.now, [FIELD.watched.updates] = updates }
