-- The children's side of a family. The set `family:<token>` has those that are unfinished. The hash `families` has, for
-- each token, how far down its list the parent has come and how many children that made. When the family is closed, a
-- receipt takes the place of that entry for long enough to refuse a parent's run that is still sending.

local call = require('core.call')
local FAMILIES = call.base .. 'families'
local children = { FAMILIES = FAMILIES }
local ended, closed = {}, {}

function children.key(token)
  return call.base .. 'family:' .. token
end

-- Adds the endings of `count` children, as a note has them, to the note for the parent that `link` names.
-- Returns the token of their family.
local function note(link, endings, count)
  local family, token, queue = string.match(link, '^((%S+) %d+ %S+) (.*)')
  require('workflows.notes').add(queue, 'ended', family, endings, count)
  return token
end

function children.tell(job, outcome, content)
  return note(job.metadata.parent, job.id .. '\t' .. outcome .. '\t' .. content)
end

local function forgetEnded()
  for token, ids in pairs(ended) do
    for from = 1, #ids, 1000 do
      redis.call('SREM', children.key(token), unpack(ids, from, math.min(from + 999, #ids)))
    end
  end
end

-- Children leave their family's set after their note has been written.
local function forget(token, ids)
  if not next(ended) then require('core.beforeSave')(forgetEnded) end
  local earlier = ended[token]
  ended[token] = earlier or ids
  for at = 1, earlier and #ids or 0 do
    earlier[#earlier + 1] = ids[at]
  end
end

-- Tells the parent, unless it has heard already: an operator may retry a dead child. What such a child returns is kept
-- for a retry of the parent. The caller saves the job.
function children.onEnded(job, outcome, ending)
  local metadata, error = job.metadata, ending.resultError or ending.error
  if metadata.heard then
    if outcome ~= 'completed' or ending.resultError then return end
    metadata.heard = 'completed'
    require('jobs.details').write(job, 'late', ending.result)
    return require('jobs.records').save(job)
  end
  local token = children.tell(
    job,
    ending.resultError and 'unstorable' or outcome,
    error and cjson.encode(error) or ending.result or ''
  )
  if outcome ~= 'completed' and outcome ~= 'cancelled' then require('workflows.notes').flush() end
  if outcome == 'dead' then metadata.heard = 'dead' end
  forget(token, { job.id })
end

-- As `onEnded`, for a list of `Siblings` that complete as a batch.
function children.onCompleted(families)
  for _, siblings in ipairs(families) do
    if #siblings.ids > 0 then forget(note(siblings.parent, siblings.endings, #siblings.ids), siblings.ids) end
  end
  -- A job that is in history does not run again, so its parent must have been told before.
  require('workflows.notes').flush()
end

-- For a repair: the job has ended, but the script that ended it may have failed before it told the parent.
function children.mend(job)
  local token = string.match(job.metadata.parent, '^%S+')
  if redis.call('SISMEMBER', children.key(token), job.id) == 0 then return end
  if job.metadata.state == 'cancelled' then return children.onEnded(job, 'cancelled', {}) end
  forget(token, { job.id })
end

-- Takes an entry of `families` apart. The last value says that a script began to add more children, and failed.
function children.parseProgress(entry)
  if not entry then return 0, 0, false end
  local next, made, mark = string.match(entry, '(%d+) (%d+)(.*)')
  return tonumber(next), tonumber(made), mark ~= ''
end

-- Closes families whose parents have heard from every child.
function children.closeWhole(tokens)
  require('core.receipts').keepAll(tokens, call.ms + CONST.RECEIPT_MS)
  redis.call('HDEL', FAMILIES, unpack(tokens))
end

-- Closes a family whose parent, in the queue `home`, waits no longer. It cancels at most `budget` children, and returns
-- how much of that is left.
function children.closeEarly(token, family, home, budget)
  local receipts, notes = require('core.receipts'), require('workflows.notes')
  if receipts.expiry(token) == 0 then
    local _, made = children.parseProgress(redis.call('HGET', FAMILIES, token))
    notes.add(home, 'made', family, made)
  end
  receipts.keep(token, call.ms + CONST.RECEIPT_MS)
  local ids = not closed[token] and redis.call('SRANDMEMBER', children.key(token), budget) or {}
  closed[token] = true
  for _, id in ipairs(ids) do
    local job = require('jobs.records').load(id)
    if not (job and require('jobs.cancel')(job)) then
      notes.add(home, 'ended', family, id .. '\tremoved\t')
      forget(token, { id })
    end
  end
  if #ids < budget then redis.call('HDEL', FAMILIES, token) end
  return budget - #ids
end

return children
