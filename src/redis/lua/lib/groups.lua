-- Groups take turns. Only a group that may start a job now is in `groups:ready`, so blocked ones cost a claim nothing.
--
--   group:<name>    its waiting jobs, in the order that they will start
--   grouped         every group's waiting jobs, scored by when each became ready
--   groups          name -> { running, joined, turn, pinned, starts, heldUntil, bands }
--   groups:ready    scored by the priority of the group's first job, then by whose turn it is
--   groups:resting  scored by when a rate limit or a hold ends

local call = require('call')
local queue = require('queue')
local state, base = queue.state, call.base
local GROUPS, GROUPED, READY, RESTING = base .. 'groups', base .. 'grouped', base .. 'groups:ready', base .. 'groups:resting'

-- A score's top bits are a band, 0 for the highest priority. The low byte of a job's score is its priority.
local BAND = 2 ^ 45
local groups = { BAND = BAND, READY = READY, RESTING = RESTING, GROUPED = GROUPED }
local rules = queue.policy().groups or {}
local concurrency = rules.ordered and 1 or rules.concurrency or math.huge
local opened, changed = {}, {}

function groups.key(name)
  return base .. 'group:' .. name
end

function groups.nextTurn()
  queue.count('turn', 1)
  return state.turn
end

-- The group's record, which is written back by `flush`.
function groups.open(name)
  local group = opened[name]
  if not group then
    local packed = redis.call('HGET', GROUPS, name)
    group = packed and cmsgpack.unpack(packed) or { running = 0, joined = 0 }
    opened[name] = group
  end
  if not changed[name] then
    changed[name] = true
    changed[#changed + 1] = name
  end
  return group
end

-- When the group's rate limit and hold next allow a start.
function groups.restsUntil(group)
  local time = group.heldUntil or 0
  if rules.rate then
    local allowed, grows = require('rate').allowance(group.starts, rules.rate)
    if allowed <= 0 then time = math.max(time, grows) end
  end
  return time
end

local function isBlocked(group)
  return group.pinned or group.running >= concurrency
end

local function rest(name, time)
  redis.call('ZADD', RESTING, time, name)
  require('delayed').expect(time)
end

local function refresh(name, group)
  local score = redis.call('ZRANGE', groups.key(name), '0', '0', 'WITHSCORES')[2]
  local restsUntil = groups.restsUntil(group)
  if score and not isBlocked(group) and restsUntil <= call.now then
    group.turn = group.turn or groups.nextTurn()
    redis.call('ZADD', READY, (200 - score % 256) * BAND + group.turn, name)
    queue.hasNews = true
  elseif group.turn then
    group.turn = nil
    redis.call('ZREM', READY, name)
  end
  if group.bands or queue.policy().boostAfter then require('boost').index(name, group) end
  if not score and group.running == 0 and not group.pinned then
    -- An empty group is forgotten once its past starts no longer count.
    restsUntil = math.max(restsUntil, group.starts and group.starts[#group.starts - 1] or 0)
    if restsUntil <= call.now then
      opened[name] = nil
      if group.starts or group.heldUntil then redis.call('ZREM', RESTING, name) end
      return redis.call('HDEL', GROUPS, name)
    end
  end
  if restsUntil > call.now then rest(name, restsUntil) end
  redis.call('HSET', GROUPS, name, cmsgpack.pack(group))
end

function groups.flush()
  if #changed == 0 then return end
  local names = changed
  changed = {}
  for _, name in ipairs(names) do refresh(name, opened[name]) end
end

queue.beforeSave(function()
  groups.flush()
  state.hasGroups = redis.call('EXISTS', GROUPS) == 1 or nil
end)

function groups.add(job, readyAt, atFront)
  local name, priority = job.traits.group, job.traits.priority or 0
  local group = groups.open(name)
  if group.pinned == job.id then group.pinned, atFront = nil, true end
  group.joined = group.joined + 1
  local band = rules.ordered and 100 or 100 - priority
  redis.call('ZADD', groups.key(name), band * BAND + (atFront and 0 or group.joined) * 256 + priority + 100, job.id)
  redis.call('ZADD', GROUPED, readyAt, job.id)
  state.hasGroups = true
end

function groups.isAtFront(job)
  local score = redis.call('ZSCORE', groups.key(job.traits.group), job.id)
  return score and score % BAND < 256
end

function groups.remove(name, id)
  groups.open(name)
  redis.call('ZREM', groups.key(name), id)
  redis.call('ZREM', GROUPED, id)
end

-- The name, priority and turn of the group that goes next.
function groups.first()
  groups.flush()
  local first = redis.call('ZRANGE', READY, '0', '0', 'WITHSCORES')
  if not first[1] then return nil end
  return first[1], 100 - math.floor(first[2] / BAND), first[2] % BAND
end

function groups.charge(group)
  if rules.rate then group.starts = require('rate').charge(group.starts, rules.rate, 1) end
end

-- Starts the group's first job, or its first of `priority`, and returns its id. It returns nothing if that job has
-- expired, or if the group was made ready under other rules than this worker's.
function groups.start(name, priority)
  local group = groups.open(name)
  group.turn = nil
  redis.call('ZREM', READY, name)
  if isBlocked(group) or groups.restsUntil(group) > call.now then return nil end
  local from = priority and not rules.ordered and (100 - priority) * BAND or 0
  local id = redis.call('ZRANGEBYSCORE', groups.key(name), from, '+inf', 'LIMIT', 0, 1)[1]
  if not id then return nil end
  groups.remove(name, id)
  local record = redis.call('HGET', base .. 'jobs', id)
  if not record or state.mayExpire and require('lifecycle').expireIfLate(id, record) then return nil end
  group.running = group.running + 1
  groups.charge(group)
  return id
end

function groups.freeSlot(name)
  local group = groups.open(name)
  group.running = math.max(0, group.running - 1)
end

-- An ordered group waits for a job that will run again.
function groups.pin(job)
  if rules.ordered then groups.open(job.traits.group).pinned = job.id end
end

function groups.unpin(job)
  local group = groups.open(job.traits.group)
  if group.pinned == job.id then group.pinned = nil end
end

function groups.hold(name, time)
  local group = groups.open(name)
  group.heldUntil = math.max(group.heldUntil or 0, time)
end

return groups
