-- How jobs enter a queue. A job arrives as its id and `<options as JSON, or nothing><tab><data>`. The options are its
-- traits, except for `delay`, `at`, `expiresIn`, `holdKey`, `replace` and `waiter`, which are used up here.
-- Large data is an argument of its own, `dataAt` from the last, since cutting it out would hash all of it again.

local call = require('call')
local queue = require('queue')
local state = queue.state
local WORTH_BUNDLING = 8
local admission = {}

-- Rises with every call, even when the server's clock steps back. Ids keep the order within a call.
state.stamp = math.max(call.now, state.stamp + 1)
local stamp = string.format('%016d', state.stamp)

-- Adds the jobs in ARGV[first..last], whose options are their traits as they stand. Their ids must rise.
function admission.addPlain(first, last)
  -- Copies of the arguments have the right size from the start.
  local count = (last - first + 1) / 2
  local fields, ids = { unpack(ARGV, first, last) }, { unpack(ARGV, 1, count) }
  for at = 1, count do ids[at], fields[2 * at] = fields[2 * at - 1], stamp .. fields[2 * at] end
  redis.call('HSET', call.base .. 'jobs', unpack(fields))
  if count >= WORTH_BUNDLING then
    require('bundles').add(ids, stamp)
  else
    for at = 1, count do fields[2 * at - 1], fields[2 * at] = stamp, ids[at] end
    require('waiting').add(0, fields)
  end
  state.enqueued = state.enqueued + count
  queue.hasNews = true
end

-- Returns the job, and when it is due if that is not now.
function admission.parse(id, text, sentAt)
  local tab = string.find(text, '\t', 1, true)
  local traits = tab > 1 and cjson.decode(string.sub(text, 1, tab - 1)) or {}
  local job = { id = id, stamp = stamp, traits = traits, data = traits.dataAt and ARGV[#ARGV - traits.dataAt] or string.sub(text, tab + 1) }
  local due = traits.delay and call.now + traits.delay * 1000 or traits.at and traits.at * 1000
  if due and due > call.now then traits.dueAt = math.floor(due / 1000) else due = nil end
  if traits.expiresIn then traits.expiresAt = (traits.dueAt or call.ms) + traits.expiresIn end
  if traits.waiter then
    local spent = traits.waiter.since and math.max(0, sentAt - traits.waiter.since) or 0
    local untilMs = call.ms + traits.waiter.patience - spent
    traits.waiters, traits.ownExpiry = { [traits.waiter.address] = untilMs }, traits.expiresAt or 0
    traits.expiresAt = math.min(traits.expiresAt or math.huge, untilMs)
  end
  if traits.expiresAt then state.mayExpire = true end
  job.holdKey, job.replaces = traits.holdKey, traits.replace
  traits.dataAt, traits.delay, traits.at, traits.expiresIn, traits.waiter, traits.holdKey, traits.replace = nil
  return job, due
end

function admission.add(job, due)
  require('records').save(job)
  state.enqueued = state.enqueued + 1
  require('placement').put(job, due)
end

return admission
