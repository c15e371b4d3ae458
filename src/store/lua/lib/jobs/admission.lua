-- How jobs enter a queue. A job arrives as its id and `<settings as JSON, or nothing><tab><data>`. The settings become
-- its metadata, except for the instructions, which are used up here.

local call = require('core.call')
local queue = require('core.queue')
local state, stamp = queue.state, require('core.stamp')
local counters = queue.counters
local INSTRUCTIONS = CONST.ENQUEUE_INSTRUCTIONS
local admission = {}

-- Returns the job, and when it is due if that is not now. Large data is one of the call's `args`, `dataAt` from
-- the last, since cutting it out of the text would hash all of it again.
function admission.parse(id, text, sentAt, args)
  local tab = string.find(text, '\t', 1, true)
  local metadata = tab > 1 and cjson.decode(string.sub(text, 1, tab - 1)) or {}
  local job = {
    id = id,
    stamp = stamp,
    metadata = metadata,
    data = metadata.dataAt and args[#args - metadata.dataAt] or string.sub(text, tab + 1),
    holdKey = metadata.holdKey,
    replaces = metadata.replace,
    past = metadata.past,
  }
  local due = metadata.delay and call.now + metadata.delay * 1000 or metadata.at and metadata.at * 1000
  if due and due > call.now then
    metadata.dueAt = math.floor(due / 1000)
    if metadata.at then due = require('jobs.ties')(due, id) end
  else
    due = nil
  end
  if metadata.expiresIn then metadata.expiresAt = (metadata.dueAt or call.ms) + metadata.expiresIn end
  if metadata.waiter then
    local spent = metadata.waiter.since and math.max(0, sentAt - metadata.waiter.since) or 0
    local untilMs = math.min(call.ms + metadata.waiter.patience - spent, metadata.waiter.deadline or math.huge)
    metadata.waiters, metadata.ownExpiry = { [metadata.waiter.address] = untilMs }, metadata.expiresAt or 0
    metadata.expiresAt = math.min(metadata.expiresAt or math.huge, untilMs)
  end
  if metadata.expiresAt then state.mayExpire = true end
  if metadata.version then require('jobs.versions').note(metadata.version) end
  -- To set a missing field to nil would grow the table.
  for at = 1, #INSTRUCTIONS do
    if metadata[INSTRUCTIONS[at]] ~= nil then metadata[INSTRUCTIONS[at]] = nil end
  end
  return job, due
end

function admission.add(job, due)
  require('jobs.records').save(job)
  counters.enqueued = counters.enqueued + 1
  require('jobs.placement').put(job, due)
end

return admission
