-- The list `minutes`: a reading of the queue before the first change of each minute, for a day's worth of minutes.
-- Nothing changes between one active minute and the next, so the quiet ones need no reading.
-- Each is as backlog.lua writes it, followed by the peaks since the one before: <waiting> <running> <age of the oldest>.

local call = require('core.call')
local state = require('core.queue').state
local counters = require('core.queue').counters
local KEY, MINUTE, KEPT = call.base .. 'minutes', 60000, 1441
local backlog = require('stats.backlog')
local minutes = { KEY = KEY }

local function minuteAfter(ms)
  return ms - ms % MINUTE + MINUTE
end

-- Each source of arrivals takes a time, and returns when its first job from then on arrived, and how many did in all.

-- This fetches an event for each minute, so it is not done among large ones.
local function eventsFrom(census)
  local topic = census.unread > 0 and require('topics.topic')
  local isReadable = topic and state.feed.read >= (topic.state.lastLarge or 0)
  return function(from)
    local event = isReadable and topic.first(string.format('%d', from))
    if not event then return math.huge, 0 end
    local ms, number = topic.parseId(event[1])
    return ms, math.min(census.unread, topic.state.published - number + 1)
  end
end

-- Its times must rise. It counts each stretch once, since a count may take as long as its range.
local function overdueFrom(census)
  local left, counted = census.overdue, '-inf'
  return function(from)
    local first, bound = math.huge, string.format('%d', from * 1000)
    for _, key in ipairs(left > 0 and census.overdueIn or {}) do
      left = left - redis.call('ZCOUNT', key, counted, '(' .. bound)
      local due = redis.call('ZRANGEBYSCORE', key, bound, call.now, 'WITHSCORES', 'LIMIT', 0, 1)[2]
      if due then first = math.min(first, math.floor(due / 1000)) end
    end
    counted = bound
    return first, math.max(0, left)
  end
end

-- Neither publishing nor the passing of a due time touches a queue, so the readings of minutes in which jobs only arrived
-- are worked out from the events' ids and the due times. Returns the readings, and the time from which there is none.
local function ofArrivals(census)
  local last, readings = census.unread + census.overdue > 0 and redis.call('LINDEX', KEY, -1), {}
  if not last then return readings, 0 end
  local events, overdue = eventsFrom(census), overdueFrom(census)
  local from = minuteAfter(math.max(tonumber(string.match(last, '%d+')), call.ms - KEPT * MINUTE))
  while from <= call.ms do
    local publishedAt, published = events(from)
    local dueAt, due = overdue(from)
    local ms = math.min(publishedAt, dueAt)
    if ms == math.huge then break end
    readings[#readings + 1] = backlog.reading(census, math.min(ms, call.ms), published, due)
    from = minuteAfter(ms)
  end
  return readings, from
end

-- The readings that are not stored yet. The last is of now, if that is wanted or its minute has no other.
-- There is always one, even if the list has this minute already, as it may after an upgrade or a step of the clock.
function minutes.unrecorded(census, wantsNow)
  local readings, from = ofArrivals(census)
  if wantsNow or from <= call.ms or #readings == 0 then
    readings[#readings + 1] = backlog.reading(census, call.ms, 0, 0)
  end
  readings[1] = readings[1] .. string.format(' %d %d %d', counters.peak, counters.peakRunning, counters.peakAge)
  return readings
end

function minutes.record()
  local census = require('stats.census')()
  redis.call('RPUSH', KEY, unpack(minutes.unrecorded(census)))
  counters.peak, counters.peakRunning, counters.peakAge = 0, 0, 0
  backlog.calibrate(census)
  redis.call('LTRIM', KEY, -KEPT, -1)
  require('core.receipts').prune()
  -- This stores how far a write-off has shrunk, which a mere reading of the ledger cannot.
  if state.writtenOff then require('stats.ledger')() end
end

return minutes
