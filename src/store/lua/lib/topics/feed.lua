-- What makes a queue a subscription: `state.feed`, which is { group, cursor, read, since, replays, gaps }.
-- A claim reads events from the topic's stream and makes each an ordinary job; the job's end acknowledges it.
-- `cursor` is the id of the last event read, and `read` is its number. A job's id is its event's, and after a seek it
-- also carries the count of `replays`, since history may still hold the event's earlier job.

local call = require('core.call')
local queue = require('core.queue')
local topic = require('topics.topic')
local state, EVENTS = queue.state, topic.EVENTS
local counters = queue.counters
local CONSUMER, MOST_CONSUMERS, ACK_BATCH = 'ticketrail', 200, 1000
local feed = { escapedName = string.match(call.base, '}/(.*):$') }

local function groupName()
  return (string.gsub(feed.escapedName, '%%(%x%x)', function(hex)
    return string.char(tonumber(hex, 16))
  end))
end

-- Puts the consumer group at the cursor, creating it if it is gone.
local function alignGroup()
  local at = state.feed
  local created = redis.pcall('XGROUP', 'CREATE', EVENTS, at.group, at.cursor, 'MKSTREAM')
  if created.err and not string.find(created.err, '^BUSYGROUP') then error(created) end
  -- A stream that was deleted and made again counts its entries from 0, which would falsify the lag that it reports.
  -- Only other tools read that lag, so a refusal is no matter.
  redis.pcall('XSETID', EVENTS, topic.lastId(), 'ENTRIESADDED', string.format('%d', topic.state.published))
  redis.call('XGROUP', 'SETID', EVENTS, at.group, at.cursor, 'ENTRIESREAD', string.format('%d', at.read))
end

local function acknowledgeIds(ids)
  for first = 1, #ids, ACK_BATCH do
    redis.call('XACK', EVENTS, state.feed.group, unpack(ids, first, math.min(#ids, first + ACK_BATCH - 1)))
  end
end

local function acknowledgeEntries(entries)
  for at = 1, #entries do
    entries[at] = entries[at][1]
  end
  acknowledgeIds(entries)
end

-- The cursor just before the first event at or after `from`, and its number. `from` is 'start', 'now', milliseconds or an id.
function feed.cursorAt(from)
  local first = from ~= 'now' and topic.first(from == 'start' and '-' or from)
  if not first then return topic.lastId(), topic.state.published end
  local ms, number = topic.parseId(first[1])
  return string.format('%d-%d', ms, number - 1), number - 1
end

-- How many of the events after number `after`, up to `last`, the subscription has yet to read. By default, of all.
function feed.countUnread(after, last)
  after, last = after or state.feed.read, last or topic.state.published
  return last - after - (state.feed.gaps and require('topics.gaps').between(after, last) or 0)
end

function feed.moveTo(from)
  local at = state.feed or { group = groupName() }
  state.feed = at
  at.cursor, at.read = feed.cursorAt(from)
  if at.gaps then require('topics.gaps').pass() end
  at.since = call.now
  alignGroup()
  queue.hasNews = true
end

-- The subscription's `state` is gone. It goes on from its group's oldest event that has no job, or else from the start.
function feed.restore()
  local delivered = topic.groups()[groupName()]
  if not delivered and redis.call('SISMEMBER', topic.SUBSCRIPTIONS, feed.escapedName) == 0 then return end
  local hasJobs = redis.call('EXISTS', call.base .. 'jobs') == 1
  local pending = delivered and not hasJobs and topic.oldestPending(groupName())
  redis.call('SADD', topic.SUBSCRIPTIONS, feed.escapedName)
  feed.moveTo(pending or delivered and '(' .. delivered or 'start')
  -- The count of replays is lost too, and the time is a count that no job has.
  state.replays = hasJobs and call.ms or nil
  state.feed.replays = state.replays
end

-- Mends what was changed from outside, and trims the topic.
function feed.sweep()
  redis.call('SADD', topic.SUBSCRIPTIONS, feed.escapedName)
  local group, base = state.feed.group, call.base
  if topic.groups()[group] ~= state.feed.cursor then alignGroup() end
  -- A pending entry without a job would hold back trimming for ever.
  if counters.running == 0 and redis.call('EXISTS', base .. 'waiting', base .. 'delayed', base .. 'suspects') == 0 then
    acknowledgeEntries(redis.call('XPENDING', EVENTS, group, '-', '+', ACK_BATCH))
  end
  topic.trim()
end

-- Returns the count of unread events, and since when the oldest of them has been due.
function feed.backlog()
  local at = state.feed
  local first = topic.state.published > at.read and topic.first('(' .. at.cursor)
  if not first then return 0 end
  local ms, number = topic.parseId(first[1])
  return math.min(feed.countUnread(number - 1), redis.call('XLEN', EVENTS)), math.max(ms * 1000, at.since)
end

function feed.jobId(eventId)
  return state.feed.replays and eventId .. '.' .. state.feed.replays or eventId
end

-- If this is the id that an unread event's job will have, returns the event's own.
function feed.unreadEventOf(id)
  local eventId = string.match(id, '^%d+%-%d+')
  local isOurs = eventId and #eventId <= 32 and feed.jobId(eventId) == id
  local number = isOurs and topic.numberOf(eventId)
  return isOurs and number > state.feed.read and feed.countUnread(number - 1, number) == 1 and eventId
end

function feed.toRecord(event)
  local id, fields = unpack(event)
  local trace = fields[FIELD.storedEvent.trace]
  return string.sub(id, 1, CONST.TIME_DIGITS)
    .. (trace and '000{"trace":' .. cjson.encode(trace) .. '}\t' or '000\t')
    .. fields[FIELD.storedEvent.data]
end

-- Returns the events, or else nothing and the server's refusal. A group that is missing has no events.
local function readGroup(count)
  local reply
  -- Upstash caps the pending entries of each consumer. So when one is full, the events go to the next.
  for number = 1, MOST_CONSUMERS do
    local consumer = number == 1 and CONSUMER or CONSUMER .. '-' .. number
    reply = redis.pcall('XREADGROUP', 'GROUP', state.feed.group, consumer, 'COUNT', count, 'STREAMS', EVENTS, '>')
    if not (reply and reply.err and string.find(reply.err, 'limit per consumer', 1, true)) then break end
  end
  if reply and reply.err and not string.find(reply.err, '^NOGROUP') then return nil, reply.err end
  return reply and reply[1] and reply[1][2] or {}
end

-- Makes jobs of up to `count` events, appends them to `ids` and `found`, and says whether more are unread.
function feed.read(count, ids, found)
  local at, published = state.feed, topic.state.published
  if count <= 0 or published <= at.read then return published > at.read end
  count = topic.fitting(at.read, at.gaps and math.min(count, at.gaps[1].after - at.read) or count)
  local events, refusal = readGroup(count)
  if events and (not events[1] or topic.numberOf(events[1][1]) ~= at.read + 1) then
    -- The group was lost, or moved from outside. The cursor is the authority.
    acknowledgeEntries(events)
    alignGroup()
    events, refusal = readGroup(count)
  end
  if not events then
    -- The rest of the call goes on, so that the subscription's other jobs are still claimed and settled.
    queue.readRefusal = refusal
    return false
  end

  local fields, size, replays = {}, 0, at.replays
  for index = 1, #events do
    local event = events[index]
    local id, record = replays and feed.jobId(event[1]) or event[1], feed.toRecord(event)
    if #record > CONST.INLINE_BYTES then
      local records = require('jobs.records')
      record = records.save(records.parse(id, record))
    else
      fields[size + 1], fields[size + 2] = id, record
      size = size + 2
    end
    ids[#ids + 1], found[#found + 1] = id, record
  end
  if size > 0 then redis.call('HSET', call.base .. 'jobs', unpack(fields)) end

  -- Events that were deleted from the stream count as enqueued too, so that the ledger shows their loss.
  at.cursor = events[1] and events[#events][1] or topic.lastId()
  local read = topic.numberOf(at.cursor)
  local passed = read - at.read
  counters.enqueued, at.read = counters.enqueued + passed, read
  local hasPassedGap = at.gaps and require('topics.gaps').pass()
  if hasPassedGap or passed > #events then alignGroup() end
  return published > at.read
end

local finished

-- `ids` are job ids, with commas.
function feed.acknowledge(ids)
  if not finished then
    finished = {}
    require('core.beforeSave')(function()
      acknowledgeIds(finished)
      require('core.tallies').add('untrimmed', #finished)
      if state.untrimmed >= 1000 or counters.running == 0 and state.feed.read >= topic.state.published then
        -- Trimming reads this subscription's cursor from its key.
        state.untrimmed = nil
        queue.store(state, counters)
        topic.trim()
      end
    end)
  end
  require('core.split')(state.feed.replays and string.gsub(ids, '%.%d+', '') or ids, finished)
end

return feed
