-- Dead jobs, scored by when they died: all in `dead`, and again in `dead:<signature>` by their kind of error.
-- `dead:signatures` counts each kind.

local call = require('core.call')
local DEAD = call.base .. 'dead'
local dead = { KEY = DEAD, SIGNATURES = DEAD .. ':signatures' }

local willTrim = false

function dead.keyOf(signature)
  return DEAD .. ':' .. signature
end

local function recount(signature)
  local count = redis.call('ZCARD', dead.keyOf(signature))
  if count > 0 then return redis.call('ZADD', dead.SIGNATURES, count, signature) end
  redis.call('ZREM', dead.SIGNATURES, signature)
end

-- Enters a job whose record says that it is dead in the sets that lack it.
function dead.index(job)
  redis.call('ZADD', DEAD, 'NX', call.now, job.id)
  redis.call('ZADD', dead.keyOf(job.metadata.signature), 'NX', call.now, job.id)
  recount(job.metadata.signature)
end

-- The digest of its error's stack, if its details are only the fields `run:1` and `errors`.
local function soleStackOf(job)
  local key = require('jobs.details').key(job.id)
  local digests = job.metadata.errorDigest and redis.call('HLEN', key) == 2 and redis.call('HGET', key, 'errors')
  return digests and #digests == 2 * CONST.DIGEST_DIGITS and string.sub(digests, CONST.DIGEST_DIGITS + 1) or nil
end

-- Saves the job. Its record comes first, since a repair can index it from that.
-- A worker sends its error's signature (src/model/signature.ts). The server's own errors go by their name and code.
function dead.add(job, error, signature)
  job.metadata.signature = signature or string.sub(redis.sha1hex(error.name .. ' ' .. (error.code or '')), 1, 12)
  job.metadata.soleStack = soleStackOf(job)
  require('jobs.records').save(job)
  dead.index(job)
  if not willTrim then require('core.beforeSave')(require('jobs.deadRetention')) end
  willTrim = true
end

-- Moves a dead job to another kind and saves it. Says whether it could.
function dead.refile(job, signature)
  local diedAt, former = redis.call('ZSCORE', DEAD, job.id), job.metadata.signature
  if not diedAt then return false end
  redis.call('ZADD', dead.keyOf(signature), diedAt, job.id)
  job.metadata.signature = signature
  require('jobs.records').save(job)
  redis.call('ZREM', dead.keyOf(former), job.id)
  recount(signature)
  recount(former)
  return true
end

function dead.remove(job)
  local signature = job.metadata.signature
  job.metadata.signature, job.metadata.state, job.metadata.soleStack = nil, nil, nil
  redis.call('ZREM', DEAD, job.id)
  redis.call('ZREM', dead.keyOf(signature), job.id)
  recount(signature)
end

function dead.delete(job)
  dead.remove(job)
  require('jobs.records').delete(job)
  require('core.tallies').add('removed', 1)
end

-- Takes out a dead job whose record was deleted from outside, and says whether there was one. Its kind went with the
-- record, so the commonest kinds are tried.
function dead.forget(id)
  if redis.call('ZREM', DEAD, id) == 0 then return false end
  for _, signature in ipairs(redis.call('ZREVRANGE', dead.SIGNATURES, 0, 49)) do
    if redis.call('ZREM', dead.keyOf(signature), id) == 1 then
      recount(signature)
      break
    end
  end
  return true
end

return dead
