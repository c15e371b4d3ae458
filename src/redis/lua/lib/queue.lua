-- A queue's `state`: its counters, and hints that spare a plain job the commands of features that it does not use.
-- It is read once, changed as a table, and written once.

local call = require('call')
local FORMAT = 2

local packed = redis.call('GET', KEYS[1])
local state = packed and cmsgpack.unpack(packed) or { format = FORMAT, enqueued = 0, running = 0, stamp = 0, kept = 0, keptBytes = 0 }
if state.format > FORMAT then
  error({ err = 'FORMAT this queue is stored in format ' .. state.format .. ', which needs a newer Ticketrail' })
end

local queue = { state = state, isNew = not packed }
local policy, finishers

function queue.count(counter, amount)
  state[counter] = (state[counter] or 0) + amount
end

-- The enqueue time of new jobs. It rises each time, even when the server's clock steps back. Ids order the jobs that share one.
function queue.stamp()
  state.stamp = math.max(call.now, state.stamp + 1)
  return string.format('%016d', state.stamp)
end

-- A worker's own options during its exchange; at other times, those last declared.
function queue.policy()
  policy = policy or cjson.decode(queue.held and redis.call('HGET', queue.held, 'policy') or redis.call('GET', call.base .. 'policy') or '{}')
  return policy
end

-- Lets a module gather its writes, and make them once.
function queue.beforeSave(finish)
  finishers = finishers or {}
  finishers[#finishers + 1] = finish
end

function queue.beginChange()
  if not packed then require('hints').rebuild() end
  local minute = math.floor(call.ms / 60000)
  if state.minute ~= minute then
    state.minute = minute
    require('minutes').record()
  end
end

function queue.save()
  if finishers then
    for _, finish in ipairs(finishers) do finish() end
  end
  if queue.hasNews and state.hasIdle then
    state.hasIdle = require('notify').wakeOne(call.base) or nil
  end
  redis.call('SET', KEYS[1], cmsgpack.pack(state))
end

return queue
