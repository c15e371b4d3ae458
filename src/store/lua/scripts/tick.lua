#!lua flags=allow-oom
-- Advances schedules by compare-and-set: each changes only if it is still as the worker read it.

local call = require('core.call')
local queue = require('core.queue')
local schedules = require('jobs.schedules')
local died = {}

local function apply(name, schedule, plan)
  if plan.blocked then
    local job = require('jobs.overlap').obstacle(schedule, died)
    if job then require('jobs.overlap').noteBlocked(name, job) end
    if not job then
      plan.fire, plan.skipped = plan.blocked, plan.skipped - 1
    elseif schedules.waitsFor(schedule, job) then
      -- The job's end makes the schedule due again. So does the next tick, since the job may be waiting for a retry by then.
      schedule.lookAgainAt = plan.next or call.ms + 60000
      return
    end
  elseif not schedules.activeJob(schedule) then
    schedule.activeJob = nil
  end
  schedules.plan(schedule, plan.next, plan.catchUpUntil)
  schedule.skipped = schedule.skipped + plan.skipped
  if plan.isRewind then
    schedule.busyUntil, schedule.owedUntil, schedule.replaced = nil, nil, nil
  end
  if plan.fire then schedules.fire(name, schedule, plan.id, plan.fire) end
end

queue.beginChange()
for at = ARG.COUNT, #ARGV - 1, FIELD.plannedTick.COUNT do
  local name = ARGV[at + FIELD.plannedTick.name]
  local json = redis.call('HGET', schedules.KEY, name)
  if json and redis.sha1hex(json) == ARGV[at + FIELD.plannedTick.sha] then
    local schedule = schedules.load(name, json)
    apply(name, schedule, cjson.decode(ARGV[at + FIELD.plannedTick.plan]))
    schedules.save(name, schedule)
  end
end
-- A schedule whose record was deleted from outside would stay due, and workers would tick without pause.
if #ARGV == ARG.COUNT then
  for _, name in ipairs(schedules.due()) do
    if redis.call('HEXISTS', schedules.KEY, name) == 0 then schedules.delete(name) end
  end
end
if queue.state.blockedSchedule then queue.state.blockedSchedule = require('jobs.overlap').blocked() end
if queue.state.rewindCursor then require('jobs.rewind').step() end
-- The worker that ticks claims next.
queue.hasNews = false
queue.save()
return died[1] and cjson.encode(died) or ''
