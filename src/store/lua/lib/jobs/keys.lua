-- The hash `keys`: a job's key -> { id, follower, heldUntil, ended, lingers, repliedTo } as MessagePack, or the id
-- alone as text.
-- An entry outlives its job while `holdKey` lasts, or while the job's cancelled run lingers.

local call = require('core.call')
local KEY_HASH, HOLDS = call.base .. 'keys', call.base .. 'keys:held'
local keys = {}

local function read(key)
  local packed = redis.call('HGET', KEY_HASH, key)
  return packed and (string.byte(packed) < 128 and { id = packed } or cmsgpack.unpack(packed))
end

local function isSpent(entry)
  return entry.ended and not entry.lingers and (entry.heldUntil or 0) <= call.ms
end

function keys.write(key, entry)
  redis.call('HSET', KEY_HASH, key, cmsgpack.pack(entry))
end

-- Gives each key to its job, of those that follow `args[from]`, unless any of them has an entry.
-- Copying the arguments gives a table of the right size, with the ids in their places.
function keys.takeAll(wanted, args, from)
  local entries, fields = redis.call('HMGET', KEY_HASH, unpack(wanted)), { unpack(args, from, #args - 1) }
  for at = 1, #wanted do
    if entries[at] then return false end
    fields[2 * at - 1] = wanted[at]
  end
  return redis.call('HSET', KEY_HASH, unpack(fields))
end

-- The key's entry, if the key is taken.
function keys.holder(key)
  local entry = read(key)
  if not entry or isSpent(entry) then return nil end
  return (entry.ended or require('jobs.records').exists(entry.id)) and entry or nil
end

-- The job with this id has ended. With `lingers`, its key stays taken until this is called again without.
function keys.release(key, id, lingers)
  local entry = read(key)
  if not entry then return end
  if entry.follower == id then
    entry.follower = nil
  elseif entry.id ~= id then
    return
  elseif entry.follower and not lingers then
    local placement, follower = require('jobs.placement'), require('jobs.records').load(entry.follower)
    entry = { id = entry.follower, heldUntil = entry.heldUntil }
    local due = redis.call('ZSCORE', placement.FOLLOWERS, entry.id)
    redis.call('ZREM', placement.FOLLOWERS, entry.id)
    if follower then placement.put(follower, tonumber(due)) end
  else
    entry.ended, entry.lingers = true, lingers
    if isSpent(entry) then return redis.call('HDEL', KEY_HASH, key) end
    if entry.heldUntil then redis.call('ZADD', HOLDS, entry.heldUntil, key) end
  end
  keys.write(key, entry)
end

-- Ends the key's `holdKey`, and says whether it had one. With an `id`, it does so only if the hold is that job's.
function keys.endHold(key, id)
  local entry = read(key)
  if not entry or (entry.heldUntil or 0) <= call.ms then return false end
  if id and id ~= (entry.ended and entry.follower or entry.id) then return false end
  entry.heldUntil = nil
  if isSpent(entry) then
    redis.call('HDEL', KEY_HASH, key)
  else
    keys.write(key, entry)
  end
  redis.call('ZREM', HOLDS, key)
  return true
end

-- How many keys are held by jobs that have ended.
function keys.countHeld()
  return redis.call('ZCOUNT', HOLDS, '(' .. require('core.msText'), '+inf')
end

-- One bounded pass over the holds that have run out.
function keys.prune()
  local due = redis.call('ZRANGEBYSCORE', HOLDS, 0, call.ms, 'LIMIT', 0, 1000)
  for _, key in ipairs(due) do
    local entry = read(key)
    if entry and isSpent(entry) then redis.call('HDEL', KEY_HASH, key) end
  end
  if #due > 0 then redis.call('ZREMRANGEBYRANK', HOLDS, 0, #due - 1) end
end

return keys
