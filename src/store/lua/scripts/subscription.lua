#!lua flags=allow-oom
-- Creates a subscription if it does not exist, moves its cursor, or ends it.
-- 'revive' is 'create' from a worker that has subscribed before. If the subscription is missing and was not ended, the
-- server has lost it, and every event that is there now came after that.

return require('core.change')(ARG.ticket, function()
  local queue, topic, feed = require('core.queue'), require('topics.topic'), require('topics.feed')
  local state, action, from = queue.state, ARG.action, ARG.from
  local existed = state.feed ~= nil
  local before, moved = existed and state.feed.read, 0
  if existed and (action == 'rewind' or action == 'advance') then
    local _, target = feed.cursorAt(from)
    if action == 'rewind' and target >= before or action == 'advance' and target <= before then return '0' end
    action = 'seek'
  end
  if not existed and (action == 'create' or action == 'revive' and not state.replays) then
    redis.call('SADD', topic.SUBSCRIPTIONS, feed.escapedName)
    feed.moveTo(action == 'revive' and from == 'now' and 'start' or from)
    -- The queue may have history from an earlier subscription of this name.
    state.feed.replays = state.replays
  elseif existed and (action == 'seek' or action == 'end') then
    feed.moveTo(action == 'end' and 'now' or from)
    moved = state.feed.read - before
    local skipped = math.max(0, moved)
    require('core.tallies').add('departed', skipped)
    require('core.tallies').add('enqueued', skipped)
    require('core.tallies').add('removed', skipped)
    if state.feed.read < before or action == 'end' then require('core.tallies').add('replays', 1) end
    state.feed.replays = state.replays
    if action == 'end' then
      redis.call('XGROUP', 'DESTROY', topic.EVENTS, state.feed.group)
      redis.call('SREM', topic.SUBSCRIPTIONS, feed.escapedName)
      state.feed = nil
    end
  end
  return existed and string.format('%d', moved) or ''
end)
