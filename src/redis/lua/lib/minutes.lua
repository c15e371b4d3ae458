-- The list `minutes`: a reading of the queue before the first change of each minute, for a day's worth of minutes.
-- Nothing changes between one active minute and the next, so the quiet ones need no reading.

local call = require('call')
local state = require('queue').state
local KEY = call.base .. 'minutes'
local minutes = {}

function minutes.record()
  local census = require('census')()
  redis.call('RPUSH', KEY, string.format('%d %d %d %d %d %d %d', call.ms, census.waiting, math.max(0, state.running),
    census.oldestWaitingMs, state.enqueued + census.unread, state.completed or 0, state.failedAttempts or 0))
  redis.call('LTRIM', KEY, -1441, -1)
  require('receipts').prune()
end

return minutes
