#!lua flags=no-writes
-- A subscription's kept events: those from a point on that it has read, and those published by `asOf` that it has not.

local at = require('core.queue').state.feed
if not at then return nil end
local feed, topic = require('topics.feed'), require('topics.topic')
-- After the clock has stepped back, events carry a later time than it shows.
local asOf = tonumber(ARG.asOf) or math.max(require('core.call').ms, topic.state.ms)
local _, beforeFrom = feed.cursorAt(ARG.from)
local _, published = feed.cursorAt(string.format('%d', asOf + 1))
-- A replay does nothing from a point that the cursor has not reached.
local read = beforeFrom < at.read and topic.state.published - beforeFrom - feed.countUnread() or 0
return {
  [FIELD.eventCounts.read] = read,
  [FIELD.eventCounts.unread] = math.max(0, feed.countUnread(at.read, published)),
  [FIELD.eventCounts.asOf] = asOf,
}
