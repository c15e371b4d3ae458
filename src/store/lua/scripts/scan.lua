#!lua flags=no-writes
-- Looks at a bounded number of one state's jobs, and returns those that may match.

local base = require('core.call').base
local walks = require('stats.walks')
local MAX_JOBS, TOGETHER, MAX_BYTES = 1000, 200, 2 * 1024 * 1024
-- A job that is read in full costs many times as much as a glance at it.
local MAX_IN_FULL = 250
local query = cjson.decode(ARG.query)
local matches, looked, count, bytes = {}, 0, 0, 0
-- The job after which the next page goes on.
local lastId, lastCursor, lastTime
local records, details = require('jobs.records'), require('jobs.details')
local mayMatch = query.sieve and require('stats.sieve')(query.sieve, function(size)
  bytes = bytes + size
end)
local glances = query.reads == 'glances' and require('stats.glances')
local isBare = query.reads == 'ids' or query.reads == 'nothing'
local limit = (isBare or glances) and query.limit or math.min(query.limit, MAX_IN_FULL)

-- Returns the job's large data, and the run that has its latest error.
local function readParts(job)
  local metadata = job.metadata
  local data = metadata.dataBytes and details.read(job, 'data') or ''
  local run = metadata.errorRun and require('jobs.runs').read(job, metadata.errorRun) or ''
  bytes = bytes + #data + #run
  return data, run
end

-- A score does not tell when an unfinished job took its place: one that is handed back gets the score that it had.
local isUnfinished = query.state ~= 'dead'
  and query.state ~= 'running'
  and query.state ~= 'completed'
  and query.state ~= 'cancelled'
  and query.state ~= 'expired'

local function isLater(id, record, cursor, time)
  if not isUnfinished then return time >= query.asOf + 1 end
  if query.state == 'waiting' and (time or select(2, walks.locate(id, cursor, time))) >= query.asOf + 1 then
    return true
  end
  local changedAt = records.mayHave(record, '"changedAt":') and records.parse(id, record).metadata.changedAt
  return (changedAt or tonumber(string.sub(record, 1, CONST.TIME_DIGITS))) > query.asOf
end

local needsRecords = not isBare or mayMatch or query.group or query.asOf and isUnfinished

local groupField = query.group and '"group":' .. cjson.encode(query.group)

local function isOfGroup(id, record)
  return record and records.mayHave(record, groupField) and records.parse(id, record).metadata.group == query.group
end

-- The walk over the dead stops at `asOf` by itself.
local mayBeLater = query.asOf and query.state ~= 'dead'
local takesAll = not (query.group or mayMatch or mayBeLater)

local function passes(id, record, cursor, time, digest)
  if query.group and not isOfGroup(id, record) then return false end
  -- An id whose record was deleted from outside can still be counted and removed.
  if needsRecords and not record then return isBare and not mayMatch end
  return (not mayMatch or mayMatch(id, record, digest)) and not (mayBeLater and isLater(id, record, cursor, time))
end

local function describe(id, cursor, time, record, entry)
  cursor, time = walks.locate(id, cursor, time)
  local job, data, run, allDetails = record ~= '' and records.parse(id, record), '', '', {}
  if job then
    data, run = readParts(job)
  end
  if job and query.reads == 'details' and job.metadata.noteBytes then
    allDetails, bytes =
      require('jobs.runs').expandAll(redis.call('HGETALL', details.key(id))), bytes + job.metadata.noteBytes
  end
  return {
    [FIELD.scannedJob.id] = id,
    [FIELD.scannedJob.cursor] = cursor,
    [FIELD.scannedJob.time] = time,
    [FIELD.scannedJob.record] = record,
    [FIELD.scannedJob.largeData] = data,
    [FIELD.scannedJob.errorRun] = run,
    [FIELD.scannedJob.details] = allDetails,
    [FIELD.scannedJob.ending] = entry and cjson.encode(require('stats.glances').endingOf(entry)),
  }
end

-- The jobs that the walk has met wait here, so that one command reads all their records.
local ids, cursors, times, extras, met = {}, {}, {}, {}, 0

-- Says whether the page has room for more.
local function examineMet()
  local stored = needsRecords
      and met > 0
      and type(extras[1]) ~= 'string'
      and redis.call('HMGET', base .. 'jobs', unpack(ids, 1, met))
    or {}
  local digests, errorBytes = {}, 0
  if glances or mayMatch then
    digests, errorBytes = require('stats.searched').loadErrors(stored)
  end
  for at = 1, met do
    local id, extra = ids[at], extras[at]
    local entry = extra and type(extra) == 'table' and extra
    local record = not entry and extra or stored[at]
    bytes = bytes + (record and #record or 0)
    if takesAll and record or passes(id, record, cursors[at], times[at], digests[at]) then
      count = count + 1
      if glances then
        bytes = bytes + glances.add(id, cursors[at], times[at], record, entry, digests[at], query.hasAllDetails)
      elseif query.reads ~= 'nothing' then
        matches[count] = describe(id, cursors[at], times[at], not isBare and record or '', entry)
      end
    end
    if bytes >= MAX_BYTES then
      lastId, lastCursor, lastTime, met = id, cursors[at], times[at], 0
      return false
    end
  end
  met, bytes = 0, bytes + errorBytes + (glances and glances.loadErrors() or 0)
  return count < limit and bytes < MAX_BYTES
end

-- `extra` is an unread event's record, or a finished job's history entry.
local function visit(id, cursor, time, extra)
  looked, lastId, lastCursor, lastTime = looked + 1, id, cursor, time
  if id and (not query.id or id == query.id) then
    met = met + 1
    ids[met], cursors[met], times[met], extras[met] = id, cursor, time, extra or false
  end
  -- An unread event may be large, and has been loaded already.
  local isDue = met >= TOGETHER or count + met >= limit or looked >= MAX_JOBS or extra and type(extra) == 'string'
  return not isDue or examineMet() and looked < MAX_JOBS
end

local function isWanted(entry)
  if query.id then return string.find(entry.ids, query.id, 1, true) end
  return entry.outcome == query.state
end

local walk = walks[query.picks and 'picked' or query.state]
for _, place in ipairs(CONST.PLACES) do
  if place.state == query.state then walk = walk or walks.placed end
end
local isAtEnd = (walk or walks.history)(ARG.cursor, visit, walk and query or isWanted)
if met > 0 and not examineMet() then isAtEnd = false end
return {
  [FIELD.scanPage.cursor] = isAtEnd and '' or (walks.locate(lastId, lastCursor, lastTime)),
  [FIELD.scanPage.looked] = looked,
  [FIELD.scanPage.count] = count,
  [FIELD.scanPage.jobs] = matches,
  [FIELD.scanPage.glances] = glances and glances.reply(),
}
