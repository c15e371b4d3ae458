-- Who follows the queue's jobs. The hash `watched` has a job's id, or `*` for every job, with { process: until when }
-- as MessagePack. `state.isWatched` is set while it has any, so a queue that nobody watches pays for none of this.

local call = require('core.call')
local WATCHED = call.base .. 'watched'
-- Processes renew their watches by the real clock, even when a test has moved the other.
local realMs = call.ms - CLOCK_OFFSET
local watchers = { KEY = WATCHED, EVERY_JOB = CONST.EVERY_JOB }

-- The processes in a field of `watched` whose time has not run out.
function watchers.parse(packed)
  local processes = packed and cmsgpack.unpack(packed) or {}
  for process, untilMs in pairs(processes) do
    if untilMs < realMs then processes[process] = nil end
  end
  return processes
end

local function write(id, processes)
  if next(processes) then return redis.call('HSET', WATCHED, id, cmsgpack.pack(processes)) end
  redis.call('HDEL', WATCHED, id)
end

-- With no `leaseMs`, the process stops watching.
function watchers.set(id, process, leaseMs)
  local processes = watchers.parse(redis.call('HGET', WATCHED, id))
  processes[process] = leaseMs and realMs + leaseMs
  write(id, processes)
end

-- The receipt under which a job's last update waits for a process, in case the message is lost and history is trimmed.
function watchers.receiptOf(id, process)
  return 'ended.' .. process .. '.' .. id
end

function watchers.setFlag()
  require('core.queue').state.isWatched = redis.call('EXISTS', WATCHED) == 1 or nil
end

-- Forgets some of the processes that died while they watched.
function watchers.prune()
  for _, id in ipairs(redis.call('HRANDFIELD', WATCHED, 50)) do
    write(id, watchers.parse(redis.call('HGET', WATCHED, id)))
  end
  watchers.setFlag()
end

return watchers
