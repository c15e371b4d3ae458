#!lua flags=allow-oom
-- Creates a subscription if it does not exist, moves its cursor, or ends it.
-- 'revive' is 'create' from a worker that has subscribed before. If the subscription is missing and was not ended, the
-- server has lost it, and every event that is there now came after that.

local action, from, limit = ARG.action, ARG.from, tonumber(ARG.limit) or math.huge

local function create(state, feed)
  if action == 'revive' and state.replays then return end
  redis.call('SADD', require('topics.topic').SUBSCRIPTIONS, feed.escapedName)
  feed.moveTo(action == 'revive' and from == 'now' and 'start' or from)
  -- The queue may have history from an earlier subscription of this name.
  state.feed.replays = state.replays
end

-- Returns by how many the unread events have become fewer.
local function move(state, feed)
  local tallies, point = require('core.tallies'), action == 'end' and 'now' or from
  local unread, target = feed.countUnread(), select(2, feed.cursorAt(point))
  local goesBack = target < state.feed.read
  if action == 'rewind' and not (goesBack and limit > 0) then return 0 end
  if action == 'advance' and target <= state.feed.read then return 0 end
  if goesBack then require('topics.gaps').leave(target, limit) end
  feed.moveTo(point)
  local moved = unread - feed.countUnread()
  for _, name in ipairs({ 'departed', 'enqueued', 'removed' }) do
    tallies.add(name, math.max(0, moved))
  end
  if goesBack or action == 'end' then tallies.add('replays', 1) end
  state.feed.replays = state.replays
  return moved
end

local function finish(state, feed)
  local topic = require('topics.topic')
  redis.call('XGROUP', 'DESTROY', topic.EVENTS, state.feed.group)
  redis.call('SREM', topic.SUBSCRIPTIONS, feed.escapedName)
  state.feed = nil
end

return require('core.change')(ARG.ticket, function()
  local state, feed = require('core.queue').state, require('topics.feed')
  local creates = action == 'create' or action == 'revive'
  if not state.feed then
    if creates then create(state, feed) end
    return ''
  end
  local moved = creates and 0 or move(state, feed)
  if action == 'end' then finish(state, feed) end
  return string.format('%d', moved)
end)
