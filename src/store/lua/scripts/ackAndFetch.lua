#!lua flags=allow-oom
-- A worker's one call: it settles the runs that have ended, and claims jobs for its free slots.
-- running -> completed, delayed, suspended, waiting or dead; delayed or suspended -> waiting; waiting -> running or expired.

local call = require('core.call')
local queue = require('core.queue')
local state, base = queue.state, call.base
local counters = queue.counters
-- Adding 0 reads a number in half the time that `tonumber` takes.
local epoch, lane, token, changedClaims = ARG.epoch, ARG.lane, ARG.token, ARG.changedClaims + 0
local extras = ARG.extras ~= '' and cjson.decode(ARG.extras) or {}
local runsFrom = ARG.COUNT + (extras.details or 0)
local notices = {}
local READ_AGAIN_AFTER = 250000

local function reply(claim, records, more, wakeAt)
  -- It starts as a list, which the server reads sooner than a table of numbered keys.
  local items = { 0, 0, 0, 0, 0 }
  items[FIELD.fetched.claim] = claim
  items[FIELD.fetched.more] = more and 1 or 0
  items[FIELD.fetched.wakeIn] = wakeAt and math.max(0, wakeAt - call.now) or -1
  items[FIELD.fetched.notices] = next(notices) and cjson.encode(notices) or false
  items[FIELD.fetched.records] = records
  return items
end

if extras.join then require('fetch.upkeep').join(epoch, extras.join) end
queue.held = base .. 'held:' .. epoch

-- One command reads the claims that are about to change, the worker's id, and the lane's receipt.
local fields = { false, false, false }
for index = 1, changedClaims do
  local from = runsFrom + FIELD.completions.COUNT + (index - 1) * FIELD.claimChange.COUNT
  fields[index] = ARGV[from + FIELD.claimChange.token]
end
fields[changedClaims + 1], fields[changedClaims + 2] = 'worker', lane
local stored = redis.call('HMGET', queue.held, unpack(fields, 1, changedClaims + 2))
local worker, receipt = unpack(stored, changedClaims + 1)
if not worker then return nil end
queue.beginChange()
if extras.join then require('limits.policies').followWorkers() end
if extras.limits ~= state.limited then
  notices.limits = { version = state.limited, policy = state.limited and require('limits.policy') }
end
-- A receipt is the lane's latest token, and then the ids that were refused, if any were.
if receipt and string.match(receipt, '^%d+') - token >= 0 then
  local claim, found = require('fetch.replay')(token, string.match(receipt, ' (.*)') or '', notices)
  return reply(claim, found, true)
end

if extras.sweep then require('fetch.upkeep').audit() end
local writes = { lane, token, nil, nil }
if extras.details then require('workflows.writes')(ARGV, ARG.COUNT, runsFrom, queue.held) end
if #ARGV > runsFrom then
  local refused = require('fetch.settle')(ARGV, runsFrom, stored, changedClaims, worker, writes)
  if refused then
    notices.refused = { unpack(refused) }
    writes[2] = token .. ' ' .. table.concat(refused, ',')
  end
end
if extras.stopped then redis.call('HSET', queue.held, 'stopped', '1') end
if extras.overdue then require('fetch.lingering').noteOverdue(extras.overdue) end
if extras.timings then require('stats.timings').add(extras.timings) end
-- Nothing falls due during a repair: an ordered group may not know yet that a delayed job is its head.
local isHeld = state.repair and require('repair.progress').holdsClaims()
if state.nextDue and state.nextDue <= call.now and not isHeld then require('jobs.delayed').promote() end
if state.review or (state.restedAt or 0) > call.now then require('limits.review').pass() end

if state.version or state.mayExpire then
  queue.workerVersion = extras.version or 1
  queue.sifts = state.mayExpire or state.version > queue.workerVersion
end
-- A worker that does not know of the queue's shared limits has no permits.
local want = notices.limits and require('limits.policy').limits and 0 or ARG.want + 0
if extras.parking then require('limits.parking').begin(extras.parking) end
local ids, found, more, wakeAt =
  require('fetch.claim')(want, state.limited and require('limits.policy'), extras.suspect)
if extras.parking then notices.unparked = require('limits.parking').finish(extras.parking) end
local claim = require('core.msText') .. table.concat(ids, ',')
if #ids > 0 then
  writes[#writes + 1] = token
  writes[#writes + 1] = claim
end
redis.call('HSET', queue.held, unpack(writes))

-- History is trimmed in steps while the queue is busy, and to its cap when the queue comes to rest.
if
  counters.kept > counters.trimAt
  or counters.keptBytes > counters.trimAtBytes
  or counters.running == 0 and changedClaims > 0
then
  require('jobs.retention').trim()
end
if extras.sweep then require('fetch.upkeep').sweep(epoch, notices) end

-- This worker now knows all that there is to know. Another is woken only for work that this one leaves.
queue.hasNews = more
if more then
  if state.hasIdle then redis.call('SREM', base .. 'idle', epoch) end
else
  redis.call('SADD', base .. 'idle', epoch)
  state.hasIdle = true
end
queue.save()

if state.hasSuspects and not state.paused then notices.suspects = true end
if state.repair then notices.repair = true end
if queue.rateWindow then notices.rateWindow = queue.rateWindow end
if state.hasNotes then
  local lease = state.relayLease
  if lease and require('core.isLeased')(lease.untilMs, CONST.RELAY_LEASE_MS) then
    wakeAt = math.min(wakeAt or math.huge, lease.untilMs * 1000)
  else
    notices.notes = true
  end
end
if state.hasOutbox then notices.replies = true end
if state.nextTick and state.nextTick <= call.now then
  notices.tick = true
elseif state.nextTick then
  wakeAt = math.min(wakeAt or math.huge, state.nextTick)
end
if queue.readRefusal then
  notices.readRefusal, wakeAt = queue.readRefusal, math.min(wakeAt or math.huge, call.now + READ_AGAIN_AFTER)
end
if state.review then wakeAt = call.now end
if state.nextDue and not isHeld then wakeAt = math.min(wakeAt or math.huge, state.nextDue) end
return reply(claim, found, more, wakeAt)
