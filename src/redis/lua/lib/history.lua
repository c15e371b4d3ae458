-- Finished jobs. Their records stay where they are, and the list `history` gets one entry for each batch of them:
--   <state> <1 if they have notes> <finished at> <started at> <count> <bytes> <ids, with commas> <worker>

local call = require('call')
local state = require('queue').state

return function(outcome, hasNotes, startedAt, count, bytes, ids, worker)
  local head = string.format('%s %d %d %s %d %d ', outcome, hasNotes, call.ms, startedAt, count, bytes)
  redis.call('RPUSH', call.base .. 'history', head .. ids .. ' ' .. worker)
  state.kept, state.keptBytes = state.kept + count, state.keptBytes + bytes
end
