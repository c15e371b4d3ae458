-- What an enqueue does when its key is taken.

local call = require('core.call')
local queue = require('core.queue')
local records = require('jobs.records')
local placement = require('jobs.placement')
local counters = queue.counters
local duplicates = {}

-- Many requests of one call may join one job, whose record is then written once.
local joined = {}

local function load(id)
  return joined[id] or records.load(id)
end

require('core.beforeSave')(function()
  for _, job in pairs(joined) do
    records.save(job)
  end
end)

local function join(first, job)
  joined[first.id] = first
  require('jobs.sharing').add(first, job.metadata)
end

-- The new data and due time win. The id, group and priority stay, and so do its messages and whoever waits for it.
local function overwrite(old, from, job, due)
  local metadata = job.metadata
  joined[old.id] = nil
  local inbox = old.metadata.signals and require('workflows.messages').copy(old)
  if (old.metadata.families or 0) > 0 then require('workflows.families').abandon(old) end
  records.delete(old)
  job.id, metadata.group, metadata.priority = old.id, old.metadata.group, old.metadata.priority
  require('jobs.sharing').add(job, old.metadata)
  if inbox then require('workflows.messages').restore(job, inbox) end
  records.save(job)
  if metadata.group and old.metadata.runs then require('limits.groups').unpin(job) end
  if from == placement.FOLLOWERS then
    redis.call('ZADD', from, due or call.now, job.id)
  else
    placement.put(job, due)
  end
end

-- A job that can no longer start must not swallow one that can.
local function expireIfLate(job)
  local lifecycle = require('jobs.lifecycle')
  if not (lifecycle.isExpired(job) and require('jobs.places').remove(job)) then return false end
  lifecycle.finish(job, 'expired', {})
  return true
end

-- Returns the id of the job that stands for this one. Or else it returns nothing and, if this one must follow a run that
-- has its key, the key's entry.
function duplicates.merge(entry, job, due)
  local wantsReply = job.metadata.waiters or job.metadata.replyTo
  if entry.ended and not entry.follower then
    if (entry.heldUntil or 0) <= call.ms then return nil, entry end
    if wantsReply then require('jobs.replies').repeatTo(job.metadata, entry) end
    return entry.id
  end
  local id = (job.replaces or entry.ended) and entry.follower or entry.id
  if not (job.replaces or wantsReply or queue.state.mayExpire) then return id end

  local old = load(id)
  if not old then return nil, entry end
  if expireIfLate(old) then
    entry = require('jobs.keys').holder(job.metadata.key)
    if not entry then return nil end
    return duplicates.merge(entry, job, due)
  end
  if not job.replaces then
    if wantsReply or old.metadata.ownExpiry then join(old, job) end
    return id
  end
  -- A job that has suspended is in the middle of its work, wherever it stands now.
  local from = not old.metadata.suspendedAt and require('jobs.places').remove(old)
  if not from then return nil, entry end
  overwrite(old, from, job, due)
  return id
end

function duplicates.follow(entry, job, due)
  entry.follower = job.id
  if job.holdKey then entry.heldUntil = call.ms + job.holdKey end
  require('jobs.keys').write(job.metadata.key, entry)
  records.save(job)
  redis.call('ZADD', placement.FOLLOWERS, due or call.now, job.id)
  counters.enqueued = counters.enqueued + 1
  if queue.state.isWatched then require('watch.updates').entered(job.id, due and 'delayed' or 'waiting') end
end

return duplicates
