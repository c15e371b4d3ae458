-- Gathers what has happened to jobs in this script, and sends each process that watches them one message.
-- `StoredUpdate` in src/protocol/calls/watching.ts has an update's fields.

local call = require('core.call')
local watchers = require('watch.watchers')
local LARGEST_RESULT, BATCH = 16384, 1000
local updates, gathered = {}, {}

-- A process that has missed this update may have missed the last progress too.
local function keepEnding(update, processes)
  update.progress = require('jobs.details').readProgress(update.id)
  local json = cjson.encode(update)
  update.progress = nil
  for process in pairs(processes) do
    require('core.receipts').keep(watchers.receiptOf(update.id, process), call.ms + CONST.RECEIPT_MS, json)
  end
  redis.call('HDEL', watchers.KEY, update.id)
end

local function send(batch, ofEveryJob)
  local ids, byProcess = {}, {}
  for at, update in ipairs(batch) do
    ids[at] = update.id
  end
  for at, packed in ipairs(redis.call('HMGET', watchers.KEY, unpack(ids))) do
    local update, processes = batch[at], watchers.parse(packed)
    if packed and update.isLast then keepEnding(update, processes) end
    if #(update.result or '') > LARGEST_RESULT then
      update.result, update.isCut = nil, true
    end
    for process in pairs(ofEveryJob) do
      processes[process] = true
    end
    for process in pairs(processes) do
      byProcess[process] = byProcess[process] or {}
      table.insert(byProcess[process], update)
    end
  end
  local notify = require('core.notify')
  for process, theirs in pairs(byProcess) do
    local message = cjson.encode({ base = call.base, at = string.format('%d', call.now), updates = theirs })
    notify.send(notify.channel(process), 'updates\t' .. message)
  end
end

function updates.flush()
  local all, ofEveryJob = gathered, watchers.parse(redis.call('HGET', watchers.KEY, watchers.EVERY_JOB))
  gathered = {}
  for first = 1, #all, BATCH do
    send({ unpack(all, first, math.min(#all, first + BATCH - 1)) }, ofEveryJob)
  end
end

local function add(update)
  if #gathered == 0 then require('core.beforeSave')(updates.flush) end
  gathered[#gathered + 1] = update
end

function updates.entered(id, state)
  add({ id = id, state = state })
end

-- `ids` is a list. Jobs that complete as a batch have no result.
function updates.allEntered(ids, state)
  for _, id in ipairs(ids) do
    add({ id = id, state = state, isLast = state == 'completed' or nil })
  end
end

function updates.progressed(id, progress)
  add({ id = id, state = 'running', progress = progress })
end

function updates.ended(id, outcome, ending)
  add({ id = id, state = outcome, isLast = true, result = ending.result, error = ending.resultError or ending.error })
end

return updates
