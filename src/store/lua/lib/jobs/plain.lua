-- Adds the jobs after `args[from]`, up to `to`, as a batch, each an id and its text. They are due now, and their ids rise.

local call = require('core.call')
local queue = require('core.queue')
local WORTH_BUNDLING = 8

return function(args, from, to)
  local base, count, stamp = call.base, (to - from) / FIELD.newJob.COUNT, require('core.stamp')
  -- A copy of the arguments has the right size from the start.
  local fields = { unpack(args, from + 1, to) }
  for at = 2, 2 * count, 2 do
    fields[at] = stamp .. fields[at]
  end
  redis.call('HSET', base .. 'jobs', unpack(fields))
  if count >= WORTH_BUNDLING and not queue.state.repair then
    for at = 2, count do
      fields[at] = fields[2 * at - 1]
    end
    require('jobs.bundles').add(fields, count, stamp)
  else
    for at = 2, 2 * count, 2 do
      fields[at - 1], fields[at] = stamp, fields[at - 1]
    end
    redis.call('ZADD', base .. 'waiting', unpack(fields))
  end
  if queue.state.isWatched then
    for at = from, to - 1, FIELD.newJob.COUNT do
      require('watch.updates').entered(args[at + FIELD.newJob.id], 'waiting')
    end
  end
  queue.counters.enqueued, queue.hasNews = queue.counters.enqueued + count, true
end
