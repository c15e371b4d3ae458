-- Works out a queue's one policy. The hash `policies` has, as JSON but for `from`:
--
--   defined      what the definitions come to
--   from         whose they are: 'workers', a 'producer', or with none the 'defaults'
--   definitions  while workers disagree: each distinct definition, with the workers that have it
--   override     an operator's limits
--   inForce      `defined`, with `override` on top
--   version      the highest that the queue knows: see jobs/versions.lua

local call = require('core.call')
local queue = require('core.queue')
local merge = require('limits.merge')
local state, POLICIES = queue.state, call.base .. 'policies'
local counters = queue.counters
local policies = {}

local function read(field)
  local text = redis.call('HGET', POLICIES, field)
  return text and cjson.decode(text) or nil
end

local function write(field, value)
  if value then
    redis.call('HSET', POLICIES, field, cjson.encode(value))
  else
    redis.call('HDEL', POLICIES, field)
  end
end

-- Copies into `state` what a call needs to know without reading the policy.
-- `state.limited` is set while the policy limits or reorders starts, and changes whenever the policy does.
function policies.setFlags()
  local policy = require('limits.policy')
  local isLimited = policy.globalConcurrency
    or policy.rate
    or policy.boostAfter
    or policy.limits
    or policy.groups and policy.groups.rate
  state.limited = isLimited and string.sub(redis.sha1hex(redis.call('HGET', POLICIES, 'inForce') or ''), 1, 12) or nil
  state.maxWaiting = policy.maxWaiting
  if policy.version then require('jobs.versions').note(policy.version) end
end

-- Stores the policy that now follows, and applies it to the jobs that exist.
local function enforce(defined)
  local policy, wasLimited = require('limits.policy'), state.limited
  local inForce = merge.override(defined, read('override'), true)
  local isFirst = redis.call('HEXISTS', POLICIES, 'inForce') == 0
  if isFirst or not merge.isSame(policy, inForce) then
    if isFirst or not merge.isSame(policy.groups, inForce.groups) or policy.boostAfter ~= inForce.boostAfter then
      require('limits.review').begin()
    end
    write('inForce', inForce)
    redis.call('DEL', call.base .. 'policy')
    -- The rest of this script has the same table.
    for name in pairs(policy) do
      policy[name] = nil
    end
    for name, value in pairs(inForce) do
      policy[name] = value
    end
    counters.trimAt, queue.hasNews = -1, true
  end
  policies.setFlags()
  -- A worker with no free slot makes no call, but its runs count toward the new limits too.
  if state.limited ~= wasLimited then require('core.notify').wakeAll(call.base) end
end

local function define(defined, from)
  redis.call('HSET', POLICIES, 'defined', cjson.encode(defined), 'from', from)
  enforce(defined)
end

-- A worker has joined or left. With none left, the last policy stays.
function policies.followWorkers()
  local held = require('fetch.held')
  local epochs, definitions, byText, defined = redis.call('SMEMBERS', held.WORKERS), {}, {}, nil
  -- So that the result does not depend on the order of starts.
  table.sort(epochs)
  for _, epoch in ipairs(epochs) do
    local worker, text = unpack(redis.call('HMGET', held.key(epoch), 'worker', 'policy'))
    if text and not byText[text] then
      byText[text] = { policy = cjson.decode(text), workers = {} }
      definitions[#definitions + 1], defined = byText[text], merge.workers(defined, byText[text].policy)
    end
    if text then table.insert(byText[text].workers, worker) end
  end
  write('definitions', definitions[2] and definitions)
  if defined then define(defined, 'workers') end
end

-- A producer's definition, or with `isDefault` the defaults, counts only until a worker has served the queue.
function policies.declare(definition, isDefault)
  local from, earlier = redis.call('HGET', POLICIES, 'from'), read('defined')
  if not from and next(require('limits.policy')) then
    -- An earlier format does not say whose its definition is.
    from, earlier = 'producer', merge.override(require('limits.policy'))
  end
  if from == 'workers' or from and isDefault then return define(earlier, from) end
  define(
    from == 'producer' and merge.producers(earlier, definition) or definition,
    isDefault and 'defaults' or 'producer'
  )
end

-- Adds to the operator's limits, or with no `changes`, takes them all away.
function policies.override(changes)
  write('override', changes and merge.override(read('override'), changes))
  enforce(read('defined'))
end

-- Where the policy comes from, for stats.
function policies.origin()
  local override = read('override')
  return {
    defined = override and read('defined'),
    from = redis.call('HGET', POLICIES, 'from') or nil,
    override = override,
    definitions = read('definitions'),
  }
end

return policies
