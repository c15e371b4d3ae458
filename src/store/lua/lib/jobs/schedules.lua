-- The hash `schedules`: name -> the schedule as JSON. `StoredSchedule` in src/protocol/calls/schedules.ts has its fields.
-- `schedules:names` orders the names for a listing. `schedules:due` scores each schedule that will tick by when a worker
-- must next look at it, and `state.nextTick` is the earliest. Workers do the calendar's sums.

local call = require('core.call')
local queue = require('core.queue')
local SCHEDULES = call.base .. 'schedules'
local DUE, NAMES = SCHEDULES .. ':due', SCHEDULES .. ':names'
local KEPT_JOBS = 5
local schedules = { KEY = SCHEDULES, DUE = DUE, NAMES = NAMES }
-- Each schedule is loaded once, since a tick may end a job, which changes the same schedule.
local loaded = {}

-- `json` is the stored schedule, if the caller has read it.
function schedules.load(name, json)
  if not loaded[name] then
    json = json or redis.call('HGET', SCHEDULES, name)
    loaded[name] = json and cjson.decode(json)
  end
  return loaded[name]
end

-- The names of as many due schedules as one pass takes.
function schedules.due()
  return redis.call('ZRANGEBYSCORE', DUE, 0, call.ms, 'LIMIT', 0, 200)
end

require('core.beforeSave')(function()
  local ms = queue.state.rewindCursor and call.ms or redis.call('ZRANGE', DUE, 0, 0, 'WITHSCORES')[2]
  queue.state.nextTick = ms and ms * 1000
end)

-- Whether the schedule has had all the ticks that its pattern, `until` and `limit` allow.
function schedules.hasEnded(schedule)
  return not schedule.next
    or schedule.next > (schedule.endsAt or math.huge)
    or (schedule.ticks or 0) >= (schedule.limit or math.huge)
end

local function dueAt(schedule)
  if schedule.paused or schedules.hasEnded(schedule) then return nil end
  -- Missed ticks run one after another, so a schedule that is catching up is not due while its job is unfinished.
  if schedule.activeJob and schedule.next <= (schedule.catchUpUntil or 0) then return nil end
  return schedule.lookAgainAt or schedule.next
end

function schedules.save(name, schedule)
  if redis.call('HSET', SCHEDULES, name, cjson.encode(schedule)) == 1 then redis.call('ZADD', NAMES, 0, name) end
  local time = dueAt(schedule)
  if time then
    redis.call('ZADD', DUE, time, name)
  else
    redis.call('ZREM', DUE, name)
  end
  queue.hasNews = true
end

function schedules.delete(name)
  redis.call('HDEL', SCHEDULES, name)
  redis.call('ZREM', DUE, name)
  redis.call('ZREM', NAMES, name)
  loaded[name], queue.hasNews = nil, true
end

-- Gives the schedule a next tick that was worked out from the present time. See rewind.lua for `plannedAt`.
function schedules.plan(schedule, nextTick, catchUpUntil)
  schedule.next, schedule.catchUpUntil, schedule.lookAgainAt = nextTick, catchUpUntil, nil
  schedule.plannedAt, queue.state.plannedAt = call.ms, math.max(queue.state.plannedAt or 0, call.ms)
end

-- Adds the job of the tick at `tick`, or without one, of a run by hand.
function schedules.fire(name, schedule, id, tick)
  local admission = require('jobs.admission')
  local job = admission.parse(id, (schedule.settings or '') .. '\t' .. schedule.data)
  job.metadata.schedule, job.metadata.dueAt, job.metadata.readyAt = name, tick or call.ms, call.ms
  admission.add(job)
  schedule.activeJob, schedule.isByHand, schedule.recent = id, not tick or nil, schedule.recent or {}
  local recent = {}
  recent[FIELD.recentJob.id], recent[FIELD.recentJob.dueAt] = id, tick or call.ms
  recent[FIELD.recentJob.isByHand] = not tick
  table.insert(schedule.recent, 1, recent)
  schedule.recent[KEPT_JOBS + 1] = nil
  if tick then
    schedule.lastTick, schedule.ticks, schedule.replaced = tick, (schedule.ticks or 0) + 1, nil
  end
end

-- The schedule's unfinished job, if it has one. A cancelled job counts while its handler lingers, even without a record.
-- Any other whose record is gone was deleted from outside, and will never report its end.
function schedules.activeJob(schedule)
  local id = schedule.activeJob
  local job = id and require('jobs.records').load(id)
  if id and not job and redis.call('HEXISTS', call.base .. 'lingering', id) == 1 then
    return { id = id, metadata = {} }
  end
  return job
end

-- Whether ticks that overlap this job of the schedule wait for it, where they would otherwise be skipped.
function schedules.waitsFor(schedule, job)
  return schedule.isByHand or job.metadata.failed and cjson.decode(schedule.policies).missed == 'all'
end

-- There is no `outcome` from a repair, which gives the job's record, or for a cancelled job whose lingering handler has
-- settled, which has no record here.
function schedules.jobEnded(job, outcome)
  local name = job.metadata.schedule
  local schedule = schedules.load(name)
  if not schedule then return end
  for _, recent in ipairs(schedule.recent or {}) do
    if recent[FIELD.recentJob.id] == job.id then
      recent[FIELD.recentJob.outcome] = outcome or job.metadata.state or job.stamp and 'completed' or 'cancelled'
    end
  end
  if schedule.activeJob == job.id then
    if schedule.lookAgainAt or schedules.waitsFor(schedule, job) and not schedule.isByHand then
      schedule.owedUntil = call.ms
    elseif not schedule.isByHand then
      schedule.busyUntil = call.ms
    end
    schedule.activeJob, schedule.isByHand, schedule.lookAgainAt = nil, nil, nil
  end
  schedules.save(name, schedule)
end

return schedules
