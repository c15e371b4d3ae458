-- One job that stands for several enqueues of its key. It answers all of them, and lives as long as any of them wants.
--
-- A job's `waiters` keeps only the request that waits longest, so that a record stays small however many requests join.
-- The others are in the sorted set `waiters:<id>`, scored by the time until which each waits.

local call = require('core.call')
local sharing = {}

local function waitersKey(id)
  return call.base .. 'waiters:' .. id
end

local function shareWaiters(job, other)
  local metadata = job.metadata
  metadata.moreWaiters = metadata.moreWaiters or other.moreWaiters
  if not other.waiters then return end
  local longest, longestUntil, rest = nil, -1, {}
  for _, waiters in ipairs({ metadata.waiters or {}, other.waiters }) do
    for address, untilMs in pairs(waiters) do
      if untilMs > longestUntil then
        address, untilMs, longest, longestUntil = longest, longestUntil, address, untilMs
      end
      rest[address or ''] = untilMs >= call.ms and untilMs or nil
    end
  end
  for address, untilMs in pairs(rest) do
    redis.call('ZADD', waitersKey(job.id), untilMs, address)
    metadata.moreWaiters = true
  end
  if next(rest) then redis.call('ZREMRANGEBYSCORE', waitersKey(job.id), '-inf', '(' .. require('core.msText')) end
  metadata.waiters = { [longest] = longestUntil }
end

-- The queues that get the job's reply.
function sharing.replyQueues(metadata)
  return { metadata.replyTo, unpack(metadata.alsoReplyTo or {}) }
end

local function addReplyQueue(metadata, name)
  for _, known in ipairs(sharing.replyQueues(metadata)) do
    if known == name then return end
  end
  if metadata.replyTo then
    metadata.alsoReplyTo = { name, unpack(metadata.alsoReplyTo or {}) }
  else
    metadata.replyTo = name
  end
end

local function attemptsOf(metadata)
  return metadata.attempts or require('limits.policy').attempts or math.huge
end

-- Makes `job` stand for the job whose metadata is `other` as well.
function sharing.add(job, other)
  local metadata = job.metadata
  shareWaiters(job, other)
  for _, name in ipairs(sharing.replyQueues(other)) do
    addReplyQueue(metadata, name)
  end
  if not metadata.ownExpiry then return end
  -- So far only requests wanted the job. Their one attempt and their deadline must not cut another enqueue short.
  if attemptsOf(other) > attemptsOf(metadata) then metadata.attempts = other.attempts end
  local own = metadata.ownExpiry > 0 and metadata.ownExpiry or nil
  if other.ownExpiry then
    metadata.expiresAt = math.min(own or math.huge, math.max(metadata.expiresAt, other.expiresAt))
  else
    metadata.expiresAt, metadata.ownExpiry = own, nil
  end
end

-- For a request's job whose worker says that it has spent its attempts. If an enqueue has joined it during the run, and
-- brought more, this gives the milliseconds until its retry.
function sharing.retryDelay(job)
  if job.metadata.failed >= attemptsOf(job.metadata) then return nil end
  local backoff = require('limits.policy').backoff or 1000
  return type(backoff) == 'table' and backoff.base or backoff
end

-- Visits each request that waits for a job which is ending, and forgets them.
function sharing.takeWaiters(job, visit)
  for address, untilMs in pairs(job.metadata.waiters or {}) do
    visit(address, untilMs)
  end
  if not job.metadata.moreWaiters then return end
  local more = redis.call('ZRANGE', waitersKey(job.id), 0, -1, 'WITHSCORES')
  for at = 1, #more, 2 do
    visit(more[at], tonumber(more[at + 1]))
  end
  redis.call('UNLINK', waitersKey(job.id))
end

return sharing
