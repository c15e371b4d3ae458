#!lua flags=no-writes
-- Estimates the bytes that a queue's jobs take, by state, from a sample of each place.

local call = require('core.call')
local state = require('core.queue').state
local counters = require('core.queue').counters
local records = require('jobs.records')
local SAMPLES, EVENT_SAMPLES = 40, 10
-- What the server spends beside the text: on a field of a hash, a member of a sorted set, and a key.
local FIELD_BYTES, MEMBER_BYTES, KEY_BYTES = 64, 110, 120
local bytes = { waiting = 0, history = counters.keptBytes + counters.kept * (FIELD_BYTES + 32) }

local function sizeOf(id)
  local record = redis.call('HGET', call.base .. 'jobs', id)
  if not record then return 0 end
  local metadata = records.parse(id, record).metadata
  return FIELD_BYTES
    + #record
    + (metadata.noteBytes and KEY_BYTES + metadata.noteBytes or 0)
    + (metadata.key and 2 * (FIELD_BYTES + #metadata.key) or 0)
    + ((metadata.group or metadata.state) and MEMBER_BYTES or 0)
end

require('jobs.places').each(function(key, place)
  local members = redis.call('ZCARD', key)
  local samples, total = math.min(members, SAMPLES), 0
  for at = 1, samples do
    local rank = math.floor((at - 0.5) * members / samples)
    -- A member may be a bundle of jobs.
    local ids = require('core.split')(redis.call('ZRANGE', key, rank, rank)[1])
    total = total + MEMBER_BYTES + #ids * sizeOf(ids[at % #ids + 1])
  end
  bytes[place.state] = (bytes[place.state] or 0) + math.floor(total * members / math.max(samples, 1))
end)

local unread = state.feed and require('topics.feed').backlog() or 0
if unread > 0 then
  local topic, total = require('topics.topic'), 0
  local count = topic.fitting(state.feed.read, math.min(unread, EVENT_SAMPLES))
  local events = redis.call('XRANGE', topic.EVENTS, '(' .. state.feed.cursor, '+', 'COUNT', count)
  for _, event in ipairs(events) do
    total = total + #table.concat(event[2])
  end
  bytes.waiting = bytes.waiting + math.floor(total * unread / math.max(#events, 1))
end

return cjson.encode(bytes)
