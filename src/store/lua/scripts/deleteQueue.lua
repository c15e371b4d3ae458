#!lua flags=allow-oom
-- Deletes the keys that are left of a queue whose jobs have been removed, unless it has gained a worker or a job since.

local queue = require('core.queue')
local state = queue.state
local counters = queue.counters

if redis.call('EXISTS', require('fetch.held').WORKERS) == 1 or counters.enqueued ~= tonumber(ARG.enqueued) then
  return false
end
-- Some parent waits for these notes. Whoever has the lease on them may have died, so the caller's next try takes it.
if redis.call('EXISTS', require('core.call').base .. 'notes') == 1 then
  state.relayLease = nil
  queue.save()
  return false
end
for at = ARG.COUNT + 1, #ARGV do
  redis.call('UNLINK', ARGV[at])
end
return true
