#!lua flags=allow-oom
-- Creates a subscription if it does not exist, moves its cursor, or ends it.
-- 'revive' is 'create' from a worker that has subscribed before. If the subscription is missing and was not ended, the
-- server has lost it, and every event that is there now came after that.

return require('core.change')(ARG.ticket, function()
  local queue, topic, feed = require('core.queue'), require('topics.topic'), require('topics.feed')
  local state, action, from = queue.state, ARG.action, ARG.from
  local existed = state.feed ~= nil
  local moved = 0
  if not existed and (action == 'create' or action == 'revive' and not state.replays) then
    redis.call('SADD', topic.SUBSCRIPTIONS, feed.escapedName)
    feed.moveTo(action == 'revive' and from == 'now' and 'start' or from)
    -- The queue may have history from an earlier subscription of this name.
    state.feed.replays = state.replays
  elseif existed and action ~= 'create' and action ~= 'revive' then
    local point = action == 'end' and 'now' or from
    local unread, target = feed.countUnread(), select(2, feed.cursorAt(point))
    local goesBack = target < state.feed.read
    if action == 'rewind' and not goesBack or action == 'advance' and target <= state.feed.read then return '0' end
    if goesBack then require('topics.gaps').leave(target, tonumber(ARG.limit) or math.huge) end
    feed.moveTo(point)
    moved = unread - feed.countUnread()
    local skipped = math.max(0, moved)
    require('core.tallies').add('departed', skipped)
    require('core.tallies').add('enqueued', skipped)
    require('core.tallies').add('removed', skipped)
    if goesBack or action == 'end' then require('core.tallies').add('replays', 1) end
    state.feed.replays = state.replays
    if action == 'end' then
      redis.call('XGROUP', 'DESTROY', topic.EVENTS, state.feed.group)
      redis.call('SREM', topic.SUBSCRIPTIONS, feed.escapedName)
      state.feed = nil
    end
  end
  return existed and string.format('%d', moved) or ''
end)
