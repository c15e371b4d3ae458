#!lua flags=allow-oom
-- One bounded pass of a queue's repair. The records are the truth: each job that has one gets exactly one place, and all
-- that follows from that is worked out again. Any number of processes may call it, and each call goes on from the last.

local call = require('core.call')
local queue = require('core.queue')
local state, base = queue.state, call.base
local counters = queue.counters
local PAGE = 300

-- Visits the next page of a hash or a sorted set, and returns whether that was the last.
local function scan(command, name, visit)
  local cursor, page = unpack(redis.call(command, base .. name, state.repair.cursor or '0', 'COUNT', PAGE))
  for at = 1, #page, 2 do
    visit(page[at], page[at + 1])
  end
  state.repair.cursor = cursor
  return cursor == '0'
end

local function start()
  redis.call('UNLINK', require('repair.progress').FINISHED)
  require('core.flags').rebuild()
  return true
end

-- A claim that failed may have left an id in two bundles.
local function undoBundles()
  if not scan('ZSCAN', 'waiting', require('jobs.unbundling').takeApart) then return false end
  require('jobs.bundles').forget()
  return true
end

local function mendJobs()
  if not require('repair.finished').catchUp(10 * PAGE) then return false end
  return scan('HSCAN', 'jobs', function(id, record)
    require('repair.jobs')(require('jobs.records').parse(id, record))
  end)
end

local function mendGroups()
  return scan('HSCAN', 'groups', function(name)
    require('repair.groups').mendRecord(name)
  end)
end

local function mendSchedules()
  local schedules = require('jobs.schedules')
  return scan('HSCAN', 'schedules', function(name)
    schedules.save(name, schedules.load(name))
  end)
end

-- Only a script's failure explains counters that are wrong. What was deleted from outside stays unaccounted.
local function mendCounters()
  local books, ending = require('stats.ledger')(), state.repair.ending
  counters.running = books.running
  require('fetch.lingering').recount()
  if ending or books.unrecorded < 0 then counters.kept = math.max(0, books.kept - books.unrecorded) end
  local missing = books.missing - (state.writtenOff and state.writtenOff.missing or 0)
  if ending then require('core.tallies').add(missing > 0 and ending or 'enqueued', math.abs(missing)) end
  return start()
end

local STEPS = { start, undoBundles, mendJobs, mendGroups, mendSchedules, mendCounters }

if not state.repair then return false end
queue.beginChange()
local repair = state.repair
if STEPS[repair.step]() then
  repair.step, repair.cursor = repair.step + 1, nil
end
-- The first step starts every attempt, so it is no sign that this one gets further than the last.
if repair.step > 2 then repair.activeAt = call.ms end
if repair.step > #STEPS then
  state.repair, queue.hasNews = nil, true
end
queue.save()
return state.repair ~= nil
