-- Jobs that wait inside their handlers. The sorted set `suspended` scores each by the time at which it must run again.
-- One that has no such time is scored after all that have, by when it suspended.

local call = require('core.call')
local queue = require('core.queue')
local records = require('jobs.records')
local counters = queue.counters
local SUSPENDED = call.base .. 'suspended'
local suspension = {}

local function makeReady(job)
  job.metadata.readyAt, job.metadata.awaits = call.ms, nil
  records.save(job)
  require('jobs.placement').makeReady(job, call.now, true)
end

-- running -> suspended; or waiting, if something has reached the job since its run last looked.
function suspension.begin(job, wake)
  local metadata = job.metadata
  metadata.suspendedAt, metadata.expiresAt, metadata.ownExpiry = call.ms, nil, nil
  require('core.tallies').add('departed', 1)
  if metadata.group then require('limits.groups').pin(job) end
  if (metadata.signals or 0) ~= wake.signals then return makeReady(job) end
  metadata.readyAt, metadata.awaits = wake.at and math.max(wake.at, call.ms), wake.messages
  records.save(job)
  redis.call('ZADD', SUSPENDED, wake.at and metadata.readyAt * 1000 or CONST.NEVER + call.ms, job.id)
  queue.state.hasSuspended = true
  if queue.state.isWatched then require('watch.updates').entered(job.id, 'suspended') end
  counters.aside = counters.aside + 1
  if wake.at then require('jobs.delayed').expect(metadata.readyAt * 1000) end
end

-- Tells the job that a message has come or a family has ended, and saves it. With `wakes`: suspended -> waiting.
function suspension.signal(job, wakes)
  job.metadata.signals, job.metadata.hasJournal = (job.metadata.signals or 0) + 1, true
  if not (wakes and redis.call('ZREM', SUSPENDED, job.id) == 1) then return records.save(job) end
  makeReady(job)
  counters.aside = counters.aside - 1
end

return suspension
