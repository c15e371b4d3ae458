-- Dead jobs, scored by when they died: all in `dead`, and again in `dead:<signature>` by their kind of error.
-- `dead:signatures` counts each kind.

local call = require('call')
local DEAD = call.base .. 'dead'
local dead = { KEY = DEAD, SIGNATURES = DEAD .. ':signatures' }

function dead.keyOf(signature)
  return DEAD .. ':' .. signature
end

-- Errors that differ only in numbers, ids and addresses are of one kind.
local function signatureOf(error)
  local kind = string.gsub(string.sub(error.message, 1, 300), '[%w._+@-]+', function(word)
    return string.find(word, '[%d@]') and '#'
  end)
  return string.sub(redis.sha1hex(error.name .. ' ' .. kind), 1, 12)
end

function dead.add(job, error)
  local signature = signatureOf(error)
  job.traits.signature = signature
  redis.call('ZADD', DEAD, call.now, job.id)
  redis.call('ZADD', dead.keyOf(signature), call.now, job.id)
  redis.call('ZINCRBY', dead.SIGNATURES, 1, signature)
end

function dead.remove(job)
  local signature = job.traits.signature
  job.traits.signature, job.traits.state = nil, nil
  redis.call('ZREM', DEAD, job.id)
  redis.call('ZREM', dead.keyOf(signature), job.id)
  if tonumber(redis.call('ZINCRBY', dead.SIGNATURES, -1, signature)) <= 0 then
    redis.call('ZREM', dead.SIGNATURES, signature)
  end
end

return dead
