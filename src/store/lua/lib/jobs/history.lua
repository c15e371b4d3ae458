-- Finished jobs. Their records stay where they are, and the list `history` gets one entry for each batch of them:
--   <state> <CONST.NO_DETAILS, WITH_DETAILS or WITH_CHILDREN> <finished at> <starts> <count> <bytes> <ids, with commas> <worker>
-- `starts` is when their last runs began: one time for all, or `<time>:<count>` for each stretch of ids, with commas.
-- An id that has gone from the middle leaves its commas, so that the others keep their positions, counted from the end.

local call = require('core.call')
local queue = require('core.queue')

return function(outcome, detailLevel, starts, count, bytes, ids, worker)
  local entries = redis.call(
    'RPUSH',
    call.base .. 'history',
    outcome
      .. ' '
      .. detailLevel
      .. ' '
      .. require('core.msText')
      .. ' '
      .. starts
      .. ' '
      .. count
      .. ' '
      .. bytes
      .. ' '
      .. ids
      .. ' '
      .. worker
  )
  local counters = queue.counters
  -- If the list was deleted from outside, what it held no longer counts as kept.
  if entries == 1 then
    counters.kept, counters.keptBytes = 0, 0
  end
  counters.kept, counters.keptBytes = counters.kept + count, counters.keptBytes + bytes
end
