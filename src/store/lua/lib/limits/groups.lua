-- Groups take turns. Only a group that may start a job now is in `groups:ready`, so blocked ones cost a claim nothing.
--
--   group:<name>    its waiting jobs, by priority and then by order of arrival
--   grouped         every group's waiting jobs, scored by when each became ready
--   groups          name -> its record
--   groups:ready    scored by the priority of the group's first job, then by whose turn it is
--   groups:resting  scored by when a rate limit or a hold ends
--   groups:sizes    every group, the largest first. Sizes are rounded to a power of 2, so that few jobs move one

local call = require('core.call')
local queue = require('core.queue')
local policy = require('limits.policy')
local groupRecord = require('limits.groupRecord')
local packGroup, unpackGroup, hasRareFields = groupRecord.pack, groupRecord.unpack, groupRecord.hasRareFields
local state, base = queue.state, call.base
local GROUPS, GROUPED, READY, RESTING =
  base .. 'groups', base .. 'grouped', base .. 'groups:ready', base .. 'groups:resting'
local SIZES = base .. 'groups:sizes'

-- A score's top bits are a band, 0 for the highest priority. The low byte of a job's score is its priority.
local BAND = 2 ^ 45
-- Between them is the job's place. The places below FRONT are for jobs that have come back, in the order that they were ready.
local FRONT, FRONT_STEP = 2 ^ 36, 32
local groups = { BAND = BAND, GROUPS = GROUPS, READY = READY, RESTING = RESTING, GROUPED = GROUPED, SIZES = SIZES }
local rules = policy.groups or {}
local opened, changed, isChanged, starts = {}, {}, {}, {}

function groups.key(name)
  return base .. 'group:' .. name
end

function groups.nextTurn()
  state.turn = (state.turn or 0) + 1
  return state.turn
end

-- The group's record, which is written back by `flush`. `packed` is the record, if the caller has read it.
function groups.open(name, packed)
  local group = opened[name] or unpackGroup(packed or redis.call('HGET', GROUPS, name))
  opened[name] = group
  if not isChanged[name] then
    isChanged[name] = true
    changed[#changed + 1] = name
  end
  return group
end

-- Reads the records that are about to be opened, with one command.
function groups.prefetch(names)
  local records = redis.call('HMGET', GROUPS, unpack(names))
  for at = 1, #names do
    local name = names[at]
    if not opened[name] then opened[name] = unpackGroup(records[at]) end
  end
end

function groups.rulesOf(group)
  return group.override and (require('limits.merge').override(rules, group.override, true) or {}) or rules
end

-- When the group's rate and hold next allow a start. That is never, while it is paused or has no permit to start with.
function groups.restsUntil(group)
  if group.paused or group.parked and (group.permits or 0) == 0 then return math.huge end
  if not (group.heldUntil or group.override or rules.rate) then return 0 end
  local time, rate = group.heldUntil and require('limits.holds').endOf(group) or 0, groups.rulesOf(group).rate
  return rate and math.max(time, select(2, require('limits.rate').allowance(group, rate)) or 0) or time
end

function groups.isBlocked(group)
  if rules.ordered then return group.pinned or group.running > 0 end
  return group.running >= (groups.rulesOf(group).concurrency or math.huge)
end

-- The id and priority of the job that the group would start next.
function groups.head(name, group)
  if rules.ordered and group.hasPriorities then return require('limits.bands').earliest(groups.key(name)) end
  local first = redis.call('ZRANGE', groups.key(name), '0', '0', 'WITHSCORES')
  return first[1], first[2] and first[2] % 256 - 100
end

-- Appends the group's place among the ready to `ready`, if it has one. Returns false if the group can be forgotten.
-- A simple group has only its counts, and no rate or boost applies to it.
local function refresh(name, group, ready, isSimple)
  -- `size` and `hasPriorities` mostly spare the look at its first job.
  local priority = group.size > 0 and (isSimple or not group.hasPriorities) and 0 or select(2, groups.head(name, group))
  local isRested = isSimple or groups.restsUntil(group) <= call.now
  if priority and isRested and not groups.isBlocked(group) then
    group.turn = group.turn or group.parked or groups.nextTurn()
    local size = #ready
    ready[size + 1], ready[size + 2] = string.format('%d', (100 - priority) * BAND + group.turn), name
  elseif group.turn then
    group.turn = false
    redis.call('ZREM', READY, name)
  end
  local isEmpty = not priority and group.running == 0 and not group.pinned
  if isSimple then return not isEmpty end

  if policy.boostAfter or group.bands then require('fetch.boost').index(name, group) end
  if isEmpty then group.parked = nil end
  local hasRest = group.started or group.starts or group.heldUntil or group.rests or group.paused or group.isStopped
  local isResting = hasRest and require('limits.resting').file(name, group, isEmpty)
  return not isEmpty or isResting or group.override
end

local function sizeClass(size)
  local _, exponent = math.frexp(size)
  return size < 2 and 0 or 1 - exponent
end

function groups.flush()
  if #changed == 0 then return end
  local names, ready, records, resized, forgotten, size = changed, {}, {}, {}, {}, 0
  local mayBeSimple = not (rules.rate or policy.boostAfter)
  changed, isChanged = {}, {}
  for at = 1, #names do
    local name, group = names[at], opened[names[at]]
    local isSimple = mayBeSimple and not hasRareFields(group)
    if refresh(name, group, ready, isSimple) then
      records[size + 1], records[size + 2], size = name, packGroup(group, isSimple), size + 2
      local filedSize = group.filedSize
      if filedSize ~= group.size and (not filedSize or sizeClass(filedSize) ~= sizeClass(group.size)) then
        resized[#resized + 1], resized[#resized + 2], group.filedSize = sizeClass(group.size), name, group.size
      end
    else
      opened[name], forgotten[#forgotten + 1] = nil, name
    end
  end
  if size > 0 then redis.call('HSET', GROUPS, unpack(records)) end
  if #resized > 0 then redis.call('ZADD', SIZES, unpack(resized)) end
  if #forgotten > 0 then
    redis.call('HDEL', GROUPS, unpack(forgotten))
    redis.call('ZREM', SIZES, unpack(forgotten))
  end
  if #ready > 0 then
    redis.call('ZADD', READY, unpack(ready))
    queue.hasNews = true
  end
end

require('core.beforeSave')(function()
  groups.flush()
  state.hasGroups = redis.call('EXISTS', GROUPS) == 1 or nil
end)

local function scoreOf(priority, arrival)
  return (100 - priority) * BAND + arrival * 256 + priority + 100
end

-- A group that has had waiting jobs ever since format 2 has one place in front of them.
function groups.frontSize(group)
  return group.joined >= FRONT and FRONT or 1
end

-- Where a job stands does not depend on the policy, so a change to or from `ordered` moves none.
function groups.add(job, readyAt, atFront)
  local name, priority = job.metadata.group, job.metadata.priority or 0
  local group = groups.open(name)
  if group.pinned == job.id then
    group.pinned, atFront = nil, true
  end
  if group.size == 0 then group.joined = math.max(group.joined, FRONT) end
  group.joined, group.size = group.joined + 1, group.size + 1
  local place = atFront and math.floor(readyAt / FRONT_STEP) % groups.frontSize(group) or group.joined
  if priority ~= 0 then group.hasPriorities = true end
  redis.call('ZADD', groups.key(name), scoreOf(priority, place), job.id)
  redis.call('ZADD', GROUPED, readyAt, job.id)
  state.hasGroups = true
end

-- Moves a waiting job to the band of its new priority. It keeps its order of arrival.
function groups.rerank(job)
  local name, priority = job.metadata.group, job.metadata.priority or 0
  local arrival = math.floor(redis.call('ZSCORE', groups.key(name), job.id) % BAND / 256)
  groups.open(name).hasPriorities = true
  redis.call('ZADD', groups.key(name), scoreOf(priority, arrival), job.id)
end

function groups.isAtFront(job)
  local score = redis.call('ZSCORE', groups.key(job.metadata.group), job.id)
  return score and score % BAND < groups.frontSize(groups.open(job.metadata.group)) * 256
end

-- The job has been taken out of `grouped`.
function groups.remove(name, id)
  local group = groups.open(name)
  group.size = math.max(0, group.size - 1)
  redis.call('ZREM', groups.key(name), id)
end

-- The priority and turn of the group that goes next.
function groups.first()
  groups.flush()
  local score = redis.call('ZRANGE', READY, '0', '0', 'WITHSCORES')[2]
  if not score then return nil end
  return 100 - math.floor(score / BAND), score % BAND
end

-- Takes out of the ready up to `count` groups that go next at this priority, and whose turn comes before `turn` if that
-- is given. Returns their names.
function groups.takeNext(priority, turn, count)
  local last = (100 - priority) * BAND + (turn or BAND) - 1
  local names = redis.call('ZRANGEBYSCORE', READY, '-inf', last, 'LIMIT', 0, count)
  if #names > 0 then redis.call('ZREMRANGEBYRANK', READY, 0, #names - 1) end
  return names
end

-- Takes a group out of the ready, ahead of its turn.
function groups.takeEarly(name)
  redis.call('ZREM', READY, name)
  return { name }
end

-- Counts a start toward the group's rate, and against its permits if it is parked.
function groups.charge(group)
  local rate = groups.rulesOf(group).rate
  if rate then require('limits.rate').charge(group, rate, 1) end
  -- Workers know the policy's rates, but not an override's.
  if rate and group.override then queue.rateWindow = require('limits.rate').shortestWindow(rate, queue.rateWindow) end
  if group.parked then
    group.permits, group.parked = group.permits - 1, groups.nextTurn()
  end
end

function groups.unpark(group)
  group.turn, group.parked = group.turn or group.parked or false, nil
end

-- Takes the group's first job, or its first of `priority`. A group that was made ready under an earlier policy may
-- give none.
local function takeFirst(name, priority)
  local group, key = groups.open(name), groups.key(name)
  group.turn = false
  if groups.isBlocked(group) or groups.restsUntil(group) > call.now then return nil end
  local id = priority
      and not rules.ordered
      and redis.call('ZRANGEBYSCORE', key, (100 - priority) * BAND, '+inf', 'LIMIT', 0, 1)[1]
    or group.hasPriorities and groups.head(name, group)
    or redis.call('ZRANGE', key, '0', '0')[1]
  group.size = id and group.size > 0 and group.size - 1 or 0
  if id then redis.call('ZREM', key, id) end
  return id
end

-- Starts one job of each of these groups, which were ready, unless it has expired, and appends their ids to `started`.
function groups.start(names, started, priority)
  if #names == 0 then return end
  groups.prefetch(names)
  local ids, owners = {}, {}
  for at = 1, #names do
    local id = takeFirst(names[at], priority)
    if id then
      ids[#ids + 1], owners[#ids + 1] = id, names[at]
    end
  end
  if #ids == 0 then return end
  redis.call('ZREM', GROUPED, unpack(ids))
  -- A job that has expired, or is too new for the worker, must not use up its group's rate.
  local records = queue.sifts and redis.call('HMGET', base .. 'jobs', unpack(ids))
  for at = 1, #ids do
    if not (records and records[at] and require('fetch.sift')(ids[at], records[at])) then
      local group = opened[owners[at]]
      group.running, started[#started + 1] = group.running + 1, ids[at]
      if rules.rate or group.override or group.parked then groups.charge(group) end
    end
  end
  starts[#starts + 1] = { ids = ids, owners = owners }
end

-- The job turns out to have no record. If it was started from a group, its slot there is free again.
function groups.undoStart(id)
  for _, batch in ipairs(starts) do
    for at = 1, #batch.ids do
      if batch.ids[at] == id then groups.freeSlot(batch.owners[at]) end
    end
  end
end

function groups.freeSlot(name)
  local group = groups.open(name)
  if group.running > 0 then group.running = group.running - 1 end
end

-- An ordered group waits for a job that will run again. If several were running when it became ordered, it waits for one.
function groups.pin(job)
  local group = rules.ordered and groups.open(job.metadata.group)
  if group then group.pinned = group.pinned or job.id end
end

function groups.unpin(job)
  local group = groups.open(job.metadata.group)
  if group.pinned == job.id then group.pinned = nil end
end

return groups
