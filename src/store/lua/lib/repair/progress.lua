-- `state.repair` is set while a queue is being rebuilt from its records:
--   step, cursor  how far it has come
--   activeAt      the millisecond of its latest pass
--   reruns        a record that stands nowhere is that of an unfinished job, and not of one that completed
--   ending        after a script's failure: the counter that takes the endings which that script left uncounted

local call = require('core.call')
local queue = require('core.queue')
local state = queue.state
-- A repair that has come no further in this time no longer holds up claims.
local STALLED_MS = 10000
local FIELDS_KEPT_AFTER_FAILURE = { 'format', 'version', 'turn', 'notes', 'repair' }
local COUNTERS_KEPT_AFTER_FAILURE = {
  FIELD.counters.stamp,
  FIELD.counters.trimmed,
  FIELD.counters.running,
  FIELD.counters.kept,
  FIELD.counters.keptBytes,
}
local progress = { FINISHED = call.base .. 'repair:finished' }

function progress.begin(reruns)
  local earlier = state.repair or {}
  state.repair =
    { step = 1, activeAt = earlier.activeAt or call.ms, reruns = reruns or earlier.reruns, ending = earlier.ending }
  queue.hasNews = true
end

-- The script's `state` may be half made, and it may be sent again and count its jobs twice. So the stored one stays, but
-- for what says how far the other keys have come. The end of the repair adds to the counters what they lack.
function progress.beginAfterFailure()
  local saved, read = {}, require('core.tallies').read
  saved.state, saved.counters = queue.decode(queue.packed)
  progress.begin(true)
  for _, ending in ipairs(require('stats.endings')) do
    if read(ending) ~= read(ending, saved) then state.repair.ending = ending end
  end
  state.repair.ending = state.repair.ending or 'completed'
  for _, name in ipairs(FIELDS_KEPT_AFTER_FAILURE) do
    saved.state[name] = state[name]
  end
  for _, position in ipairs(COUNTERS_KEPT_AFTER_FAILURE) do
    saved.counters[position] = queue.counters[position]
  end
  if saved.state.feed and state.feed then
    saved.state.feed, saved.state.replays = state.feed, state.replays
  end
  queue.store(saved.state, saved.counters)
  require('core.notify').wakeOne(call.base)
end

-- No job starts during a repair, since one that is put back may have to go first.
function progress.holdsClaims()
  return call.ms - state.repair.activeAt < STALLED_MS
end

return progress
