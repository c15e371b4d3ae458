-- A queue's `state`: its counters, and flags that spare a plain job the commands of features that it does not use.
-- It is read once, changed in memory, and written once.
--
-- It is stored as a MessagePack map of the fields that come and go, which a script has as `queue.state`. The map's field
-- `counters` has the numbers that every queue has, as bytes. A script has those as `queue.counters`.

local call = require('core.call')
local FORMAT = 3

local function decode(packed)
  local state = packed and cmsgpack.unpack(packed) or { format = FORMAT }
  if state.format > FORMAT then
    error({ err = 'FORMAT this queue is stored in format ' .. state.format .. ', which needs a newer Ticketrail' })
  end
  if not state.counters then return state, require('core.firstCounters')(state) end
  return state, { struct.unpack(CONST.COUNTERS_PACKING, state.counters) }
end

local function store(state, counters)
  state.counters = struct.pack(CONST.COUNTERS_PACKING, unpack(counters, 1, FIELD.counters.COUNT))
  redis.call('SET', KEYS[1], cmsgpack.pack(state))
end

local packed = redis.call('GET', KEYS[1])
local state, counters = decode(packed)
local queue = {
  state = state,
  counters = counters,
  packed = packed,
  isNew = not packed,
  hasNews = false,
  workerVersion = 1,
  decode = decode,
  store = store,
}

function queue.beginChange()
  -- From here on an earlier release refuses the queue, and so cannot mishandle what this one stores.
  state.format, call.isChanging = FORMAT, true
  if queue.isNew then require('core.flags').rebuild() end
  local ms = call.ms
  local minute = (ms - ms % 60000) / 60000
  if counters.minute ~= minute then
    counters.minute = minute
    require('stats.minutes').record()
  end

  -- The minute's peaks take arithmetic alone. Readings are taken now and then while a backlog lasts: see stats/backlog.lua.
  local waiting = counters.enqueued - counters.completed - counters.running - counters.aside
  if state.feed then waiting = waiting + require('topics.feed').countUnread() end
  if waiting > counters.peak then counters.peak = waiting end
  if counters.running > counters.peakRunning then counters.peakRunning = counters.running end
  if waiting <= 0 and not state.isLate then
    counters.readAt = ms + 1000
  elseif waiting <= 0 or ms >= counters.readAt then
    require('stats.backlog').sample()
  end
end

function queue.save()
  if queue.finishers then
    for _, finish in ipairs(queue.finishers) do
      finish()
    end
  end
  if queue.hasNews and state.hasIdle then state.hasIdle = require('core.notify').wakeOne(call.base) or nil end
  store(state, counters)
end

return queue
