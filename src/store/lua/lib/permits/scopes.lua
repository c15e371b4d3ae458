-- A shared limit's permits. A scope is the whole limit, which is named '', or one group under it.
--
--   scopes       name -> { running, spare, started, alarm, paused, override } and the fields of line.lua, as MessagePack
--   scopes:due   those whose waiters a rate holds back, scored by when it lifts
--   scopes:idle  those that are unused, scored by when their starts no longer count
--
-- A `spare` permit is with a worker that has not used it yet. It counts toward the rate until the worker reports the
-- start, which is logged only then. So no delay between a grant and its start can crowd a window.

local call = require('core.call')
local limit = require('permits.limit')
local holders = require('permits.holders')
local line = require('permits.line')
local SCOPES, DUE, IDLE = call.base .. 'scopes', call.base .. 'scopes:due', call.base .. 'scopes:idle'
local BATCH = 200
local scopes = { KEY = SCOPES }
local opened, names, expected = {}, {}, {}

function scopes.read(name)
  local packed = redis.call('HGET', SCOPES, name)
  return packed and cmsgpack.unpack(packed) or { running = 0, spare = 0, line = {} }
end

-- The scope's record, which `flush` writes back.
function scopes.open(name)
  if not opened[name] then
    opened[name], names[#names + 1] = scopes.read(name), name
  end
  return opened[name]
end

function scopes.rulesOf(name, scope)
  if name == '' then return limit.rules() end
  return limit.overridden(limit.rules().groups, scope.override)
end

-- Applies what a holder says of one scope: a `Stake`.
function scopes.update(id, said)
  local name = said.scope
  local scope, stake = scopes.open(name), holders.stake(id, name)
  scope.running, scope.spare = scope.running + said.running - stake.running, scope.spare + said.spare - stake.spare
  stake.running, stake.spare = said.running, said.spare
  local rule = said.started > 0 and scopes.rulesOf(name, scope).rate
  if rule then require('limits.rate').charge(scope, rule, said.started) end
  expected[name] = said.expects
  line.setWant(scope, id, said.want - stake.granted)
  if said.reused then line.noteEarly(scope, holders.queueOf(id), said.reused) end
  holders.setStake(id, name, stake, said.want > 0)
end

-- A holder that has gone may have used the permits that it had heard of.
function scopes.withdraw(name, id)
  local stake = holders.stake(id, name)
  scopes.update(id, { scope = name, running = 0, spare = 0, started = stake.spare, want = 0 })
  opened[name].spare = opened[name].spare - stake.granted
  holders.setStake(id, name, { running = 0, spare = 0, granted = 0 })
end

-- Opens some of the scopes whose time has come.
function scopes.openDue()
  if redis.call('EXISTS', DUE, IDLE) == 0 then return end
  for _, key in ipairs({ DUE, IDLE }) do
    for _, name in ipairs(redis.call('ZRANGEBYSCORE', key, '-inf', call.now, 'LIMIT', 0, BATCH)) do
      scopes.open(name)
    end
  end
end

function scopes.nextDue()
  return tonumber(redis.call('ZRANGE', DUE, '0', '0', 'WITHSCORES')[2])
end

-- Returns how many permits are free and, if time alone will free one, when.
function scopes.roomIn(scope, rules)
  if scope.paused then return 0 end
  local room = (rules.concurrency or math.huge) - scope.running - scope.spare
  if not rules.rate then return room end
  local allowed, liftsAt = require('limits.rate').allowance(scope, rules.rate, scope.spare)
  return math.min(room, allowed), liftsAt
end

-- The first waiter keeps the time for the rest, so it must hear of a new one.
local function setAlarm(name, scope, rules)
  local liftsAt = scope.line[1] and select(2, scopes.roomIn(scope, rules))
  local alarm = liftsAt and string.format('%d ', liftsAt) .. scope.line[1].id
  if alarm == scope.alarm then return end
  scope.alarm = alarm
  if not alarm then return redis.call('ZREM', DUE, name) end
  redis.call('ZADD', DUE, liftsAt, name)
  holders.wake(scope.line[1].id)
end

local function store(name, scope, rules)
  local isUsed = scope.running > 0 or scope.spare > 0 or scope.line[1] or scope.paused or scope.override
  local idleUntil = not isUsed and require('limits.rate').forgetsAt(scope, rules.rate)
  local isIdle = idleUntil and idleUntil > call.now or nil
  if isIdle then
    redis.call('ZADD', IDLE, idleUntil, name)
  elseif scope.isIdle then
    redis.call('ZREM', IDLE, name)
  end
  scope.isIdle = isIdle
  if isUsed or isIdle then
    redis.call('HSET', SCOPES, name, cmsgpack.pack(scope))
  else
    redis.call('HDEL', SCOPES, name)
  end
end

-- How many of the permits that the caller frees next it may expect to get back.
local function returnsFor(scope, rules, caller)
  if not (scope.line[1] and rules.concurrency) or scope.paused then return 0 end
  if scope.running + scope.spare > rules.concurrency then return 0 end
  local turns = line.earlyTurns(scope, rules.concurrency, caller)
  if not rules.rate then return turns end
  return math.min(turns, (require('limits.rate').allowance(scope, rules.rate, scope.spare)))
end

-- Gives out the free permits of each scope that was opened, and stores it. Returns the caller's `returns` and
-- `rateWindow`, if any.
function scopes.flush(caller)
  local returns, rateWindow = {}, nil
  for _, name in ipairs(names) do
    local scope = opened[name]
    local rules = scopes.rulesOf(name, scope)
    line.deal(name, scope, (scopes.roomIn(scope, rules)), caller, expected[name])
    setAlarm(name, scope, rules)
    store(name, scope, rules)
    if rules.rate then rateWindow = require('limits.rate').shortestWindow(rules.rate, rateWindow) end
    local count = returnsFor(scope, rules, caller)
    if count > 0 then
      -- Under a rate, each start needs a new permit.
      local mayReuse = not rules.rate or nil
      returns[#returns + 1] = { scope = name, count = count, mayReuse = mayReuse }
      limit.state.allowsReuse = limit.state.allowsReuse or mayReuse
    end
  end
  opened, names, expected = {}, {}, {}
  return returns[1] and returns, rateWindow
end

return scopes
