-- Reads and shortens the history. `counters.trimmed` counts the entries that have gone, so that each has a lasting position.

local call = require('core.call')
local queue = require('core.queue')
local split = require('core.split')
local state, base = queue.state, call.base
local counters = queue.counters
local HISTORY, BATCH = base .. 'history', 2000
local find, sub = string.find, string.sub
local retention = { KEY = HISTORY }

function retention.parse(text)
  local _, last, outcome, detailLevel, finishedAt, starts, count, bytes =
    find(text, '^(%a+) (%d) (%d+) (%S+) (%d+) (%d+) ')
  local space = find(text, ' ', last + 1, true)
  return {
    outcome = outcome,
    detailLevel = detailLevel,
    finishedAt = finishedAt + 0,
    starts = starts,
    count = count + 0,
    bytes = bytes + 0,
    ids = sub(text, last + 1, space - 1),
    worker = sub(text, space + 1),
  }
end

-- Rewrites an entry that has lost some of its jobs.
local function shrink(index, entry, ids, lost)
  local bytes = math.floor(entry.bytes * lost / entry.count)
  local head = string.format(
    '%s %s %d %s %d %d ',
    entry.outcome,
    entry.detailLevel,
    entry.finishedAt,
    entry.starts,
    entry.count - lost,
    entry.bytes - bytes
  )
  redis.call('LSET', HISTORY, index, head .. ids .. ' ' .. entry.worker)
  counters.kept, counters.keptBytes = counters.kept - lost, counters.keptBytes - bytes
end

-- Takes an id out of the entry at this position. Returns false if it is not there.
function retention.strike(position, id)
  local index = position - counters.trimmed
  local text = index >= 0 and redis.call('LINDEX', HISTORY, index)
  local entry = text and retention.parse(text)
  local before, after = require('core.cut')(entry and entry.ids or '', id)
  -- Its commas stay, so that a cursor into this entry still points at the same job.
  if before then shrink(index, entry, before .. after, 1) end
  return before ~= nil
end

-- How many of the oldest entry's jobs must go.
local function surplus(entry, keep)
  if entry.count == 0 or entry.finishedAt < call.ms - keep['for'] then return entry.count end
  local overBytes = counters.keptBytes > keep.bytes
      and math.ceil((counters.keptBytes - keep.bytes) * entry.count / math.max(entry.bytes, 1))
    or 0
  return math.min(entry.count, math.max(counters.kept - keep.completed, overBytes))
end

-- One bounded pass toward the queue's `keep`. A busy worker calls it again only at `counters.trimAt`, a little past the cap.
function retention.trim()
  local keep = require('limits.policy').keep
  if not keep then return end
  counters.trimAt, counters.trimAtBytes = keep.completed + math.min(math.floor(keep.completed / 10), 250), keep.bytes
  local rest, lost
  local ids, details, gone, page = {}, {}, 0, {}
  -- Reading an entry costs as much as its length, so no more are read than it will probably take.
  local entries = redis.call('LLEN', HISTORY)
  local pageSize =
    math.max(2, math.min(64, math.ceil((counters.kept - keep.completed) * entries / math.max(counters.kept, 1)) + 1))
  while #ids < BATCH and gone < BATCH do
    if gone % pageSize == 0 then page = redis.call('LRANGE', HISTORY, gone, gone + pageSize - 1) end
    local text = page[gone % pageSize + 1]
    if not text then break end
    local entry = retention.parse(text)
    local count, before = surplus(entry, keep), #ids
    if count == 0 and entry.count > 0 then break end
    local _, restFrom = split(entry.ids, ids, before + count)
    local level = entry.detailLevel + 0
    if level ~= CONST.NO_DETAILS or state.hasUnseenDetails then
      local keyOf = require('jobs.details').key
      for at = before + 1, #ids do
        details[#details + 1] = keyOf(ids[at])
        if level == CONST.WITH_CHILDREN then details[#details + 1] = require('jobs.details').childrenKey(ids[at]) end
      end
    end
    if count < entry.count then
      rest, lost = { entry = entry, ids = string.sub(entry.ids, restFrom) }, count
      break
    end
    counters.kept, counters.keptBytes, gone = counters.kept - count, counters.keptBytes - entry.bytes, gone + 1
  end
  -- A watched job's last update reads its details.
  if #details > 0 and state.isWatched then require('watch.updates').flush() end
  -- The records go first: one that outlived its entry would be taken for that of a lost job, and run again.
  if #ids > 0 and state.hasLatest then require('jobs.latest').forget(ids) end
  if #details > 0 then require('jobs.errorTexts').deleteUsers(details) end
  if #ids > 0 then redis.call('HDEL', base .. 'jobs', unpack(ids)) end
  if rest then shrink(gone, rest.entry, rest.ids, lost) end
  if gone > 0 then
    redis.call('LTRIM', HISTORY, gone, -1)
    counters.trimmed = counters.trimmed + gone
  end
end

return retention
