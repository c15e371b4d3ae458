-- What an enqueue does when its key is taken.

local call = require('call')
local queue = require('queue')
local records = require('records')
local placement = require('placement')
local duplicates = {}

local function addWaiters(traits, waiters)
  for _, waiter in ipairs(waiters or {}) do
    traits.waiters = traits.waiters or {}
    table.insert(traits.waiters, waiter)
  end
end

-- A request whose key is taken waits for the job that has it.
local function join(entry, job)
  local first = records.load(entry.id)
  if entry.ended then return require('replies').repeatTo(job.traits.waiters[1], entry.id, first) end
  addWaiters(first.traits, job.traits.waiters)
  if first.traits.expiresAt then first.traits.expiresAt = math.max(first.traits.expiresAt, job.traits.expiresAt) end
  records.save(first)
end

-- The new data and due time win. The id, group and priority stay, and so does whoever waits for the job.
local function overwrite(old, from, job, due)
  local traits = job.traits
  records.delete(old)
  job.id, traits.group, traits.priority = old.id, old.traits.group, old.traits.priority
  traits.replyTo = traits.replyTo or old.traits.replyTo
  addWaiters(traits, old.traits.waiters)
  records.save(job)
  if from == placement.FOLLOWERS then redis.call('ZADD', from, due or call.now, job.id) else placement.put(job, due) end
end

-- Returns the id of the job that stands for this one, or nothing if this one must follow a running job.
function duplicates.merge(entry, job, due)
  if not job.replaces or entry.ended and not entry.lingers then
    if job.traits.waiters then join(entry, job) end
    return entry.id
  end
  local old = records.load(entry.follower or entry.id)
  local from = old and placement.remove(old)
  if not from then return nil end
  overwrite(old, from, job, due)
  return job.id
end

function duplicates.follow(entry, job, due)
  entry.follower = job.id
  require('keys').write(job.traits.key, entry)
  records.save(job)
  redis.call('ZADD', placement.FOLLOWERS, due or call.now, job.id)
  queue.count('enqueued', 1)
end

return duplicates
