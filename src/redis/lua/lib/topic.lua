-- A topic: the stream `events`, the set `subscriptions`, and `state`, which is { format, published, ms, keep, large }.
-- An event's id is `<milliseconds>-<its number in the topic>`, so the count between two ids is a subtraction.

local call = require('call')
local tag = string.match(KEYS[1], '^[^}]*}')
local base = tag .. ':topic:'
local EVENTS, FORMAT, BATCH = base .. 'events', 1, 5000
local topic = { EVENTS = EVENTS, SUBSCRIPTIONS = base .. 'subscriptions' }

-- Returns an id's milliseconds and number.
function topic.parseId(id)
  local ms, number = string.match(id, '^(%d+)-(%d+)')
  return tonumber(ms), tonumber(number)
end

local packed = redis.call('GET', base .. 'state')
local state = packed and cmsgpack.unpack(packed) or { format = FORMAT, published = 0, ms = 0 }
if state.format ~= FORMAT then
  error({ err = 'FORMAT this topic is stored in format ' .. state.format .. ', which needs a newer Ticketrail' })
end
if not packed then
  local last = redis.call('XREVRANGE', EVENTS, '+', '-', 'COUNT', 1)[1]
  if last then state.ms, state.published = topic.parseId(last[1]) end
end
topic.state, topic.isNew = state, not packed

function topic.save()
  redis.call('SET', base .. 'state', cmsgpack.pack(state))
end

function topic.lastId()
  return string.format('%d-%d', state.ms, state.published)
end

-- The start of the keys of a subscription's queue. `escaped` is its name as it stands in keys.
function topic.baseOf(escaped)
  return tag .. '/' .. escaped .. ':'
end

-- The first event at or after `from`, which is an id or a time.
function topic.first(from)
  return redis.call('XRANGE', EVENTS, from, '+', 'COUNT', 1)[1]
end

-- Each consumer group of the stream, as name -> the id last delivered to it.
function topic.groups()
  local groups = {}
  for _, info in ipairs(redis.call('EXISTS', EVENTS) == 1 and redis.call('XINFO', 'GROUPS', EVENTS) or {}) do
    local fields = {}
    for at = 1, #info, 2 do fields[info[at]] = info[at + 1] end
    groups[fields.name] = fields['last-delivered-id']
  end
  return groups
end

-- The number of the oldest event that any group, ours or not, has yet to read or acknowledge.
local function oldestUnfinished()
  local oldest, groups = state.published + 1, topic.groups()
  for name, delivered in pairs(groups) do
    local pending = redis.call('XPENDING', EVENTS, name, '-', '+', 1)[1]
    oldest = math.min(oldest, pending and select(2, topic.parseId(pending[1])) or select(2, topic.parseId(delivered)) + 1)
  end
  -- A subscription whose group was lost or moved will resume from its own cursor.
  for _, escaped in ipairs(redis.call('SMEMBERS', topic.SUBSCRIPTIONS)) do
    local stored = redis.call('GET', topic.baseOf(escaped) .. 'state')
    local feed = stored and cmsgpack.unpack(stored).feed
    oldest = math.min(oldest, feed and feed.read + 1 or 0)
  end
  return oldest
end

-- One bounded pass toward the topic's `keep`. Returns whether it left some of that work undone.
function topic.trim()
  local keep, length = state.keep, redis.call('XLEN', EVENTS)
  if not keep or length == 0 then return false end
  local recent = topic.first(string.format('%d', math.max(0, call.ms - keep['for'])))
  local wanted = math.min(keep.events, recent and state.published - select(2, topic.parseId(recent[1])) + 1 or 0)
  if length <= wanted then return false end
  wanted = math.max(wanted, state.published - oldestUnfinished() + 1)
  if length > wanted then redis.call('XTRIM', EVENTS, 'MAXLEN', string.format('%d', math.max(wanted, length - BATCH))) end
  return length - BATCH > wanted
end

return topic
