-- Running jobs. Each worker epoch in the set `workers` has a hash, `held:<epoch>`, with one field for each claim:
--   <token> -> <13 digits of start time><ids, with commas>
-- beside `worker` (its id), `policy`, a receipt for each of its lanes, and `stopped` if it has stopped with runs that linger.
-- A job's owner is whoever has it in a claim.

local base = require('core.call').base
local counters = require('core.queue').counters
local held = { WORKERS = base .. 'workers' }

function held.key(epoch)
  return base .. 'held:' .. epoch
end

-- Returns a stored claim's start time and its ids, both as text. A claim that is missing has none.
function held.parse(value)
  return string.sub(value or '', 1, CONST.TIME_DIGITS), string.sub(value or '', CONST.TIME_DIGITS + 1)
end

-- Returns the worker's id, and its claims as { epoch, token, startedAt, ids }.
function held.read(epoch)
  local fields, claims, worker = redis.call('HGETALL', held.key(epoch)), {}, nil
  for at = 1, #fields, 2 do
    local field, value = fields[at], fields[at + 1]
    if field == 'worker' then
      worker = value
    elseif tonumber(field) then
      local startedAt, ids = held.parse(value)
      claims[#claims + 1] = { epoch = epoch, token = field, startedAt = tonumber(startedAt), ids = ids }
    end
  end
  return worker, claims
end

-- Every claim on the queue, each with its `worker`.
function held.all()
  local all = {}
  for _, epoch in ipairs(redis.call('SMEMBERS', held.WORKERS)) do
    local worker, claims = held.read(epoch)
    for _, claim in ipairs(claims) do
      claim.worker = worker
      all[#all + 1] = claim
    end
  end
  return all
end

function held.find(id)
  for _, claim in ipairs(held.all()) do
    if require('core.cut')(claim.ids, id) then return claim end
  end
end

-- Takes one job out of its claim, or with no id, all of them.
function held.remove(claim, id)
  local ids, rest = require('core.split')(claim.ids), {}
  for _, other in ipairs(ids) do
    if id and other ~= id then rest[#rest + 1] = other end
  end
  if #rest == 0 then
    redis.call('HDEL', held.key(claim.epoch), claim.token)
  else
    redis.call(
      'HSET',
      held.key(claim.epoch),
      claim.token,
      string.format('%013d', claim.startedAt) .. table.concat(rest, ',')
    )
  end
  counters.running = counters.running + #rest - #ids
  return ids
end

function held.forget(epoch)
  -- Nobody waits at the shared limits for the groups that it has parked.
  if redis.call('HEXISTS', held.key(epoch), 'parking') == 1 then require('limits.review').begin(true) end
  redis.call('DEL', held.key(epoch))
  redis.call('SREM', held.WORKERS, epoch)
  redis.call('SREM', base .. 'idle', epoch)
  require('limits.policies').followWorkers()
  -- That worker may have been the only one to know of some work, or of the next due time.
  require('core.queue').hasNews = true
end

return held
