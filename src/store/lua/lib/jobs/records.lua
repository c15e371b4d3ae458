-- A job's record, in the hash `jobs`: 16 digits of enqueue time, its metadata as JSON (nothing, for a plain job), a tab,
-- and its data. Data that is large stands in the job's details, so that a claim never carries it through Lua.
-- Loaded, a job is { id, stamp, metadata, data }.

local call = require('core.call')
local JOBS = call.base .. 'jobs'
local METADATA_AT = CONST.STAMP_DIGITS + 1
local TAB = 9
local records = {}

function records.parse(id, record)
  local tab = string.find(record, '\t', METADATA_AT, true)
  return {
    id = id,
    stamp = string.sub(record, 1, CONST.STAMP_DIGITS),
    metadata = tab > METADATA_AT and cjson.decode(string.sub(record, METADATA_AT, tab - 1))
      -- Naming the fields that a plain job most often gains makes room for them. To grow a table is costly.
      or { noteBytes = nil, hasJournal = nil, crashes = nil },
    data = string.sub(record, tab + 1),
  }
end

-- False only if the record's metadata lacks the field, which is given as `"name":`. This spares decoding most records:
-- a quote in a key or a group is escaped, so only the data can have that text too.
function records.mayHave(record, field)
  return string.find(record, field, METADATA_AT, true) ~= nil
end

-- A number of the record's metadata, if it has that field, with no decoding. The field is given as for `mayHave`.
function records.number(record, field)
  local _, last = string.find(record, field, METADATA_AT, true)
  if not last or last > string.find(record, '\t', METADATA_AT, true) then return nil end
  return string.match(record, '^[^,}]*', last + 1) + 0
end

function records.isPlain(record)
  return string.byte(record, METADATA_AT) == TAB
end

-- Gives a plain record its first metadata, as JSON.
function records.withMetadata(record, json)
  return string.sub(record, 1, CONST.STAMP_DIGITS) .. json .. string.sub(record, METADATA_AT)
end

function records.load(id)
  local record = redis.call('HGET', JOBS, id)
  return record and records.parse(id, record)
end

function records.exists(id)
  return redis.call('HEXISTS', JOBS, id) == 1
end

-- A selection with `asOf` leaves out the unfinished jobs that have changed since. `isUnselectable` is for a job that is
-- running or has ended.
function records.format(job, isUnselectable)
  local isOld = not isUnselectable and not job.metadata.state and job.stamp / 1000 < call.ms
  if isOld or job.metadata.changedAt then job.metadata.changedAt = isOld and call.ms or nil end
  if #job.data > CONST.INLINE_BYTES then
    job.metadata.dataBytes = #job.data
    require('jobs.details').write(job, 'data', job.data)
    job.data = ''
  end
  return job.stamp .. (next(job.metadata) and cjson.encode(job.metadata) or '') .. '\t' .. job.data
end

-- Returns the record.
function records.save(job, hasEnded)
  local record = records.format(job, hasEnded)
  redis.call('HSET', JOBS, job.id, record)
  return record
end

function records.delete(job)
  redis.call('HDEL', JOBS, job.id)
  if job.metadata.key then require('jobs.latest').forget({ job.id }) end
  if job.metadata.noteBytes then require('jobs.details').clear(job) end
end

-- The score that gives a job its place among the waiting.
function records.readyAt(job)
  local ms = job.metadata.readyAt or job.metadata.dueAt
  return ms and ms * 1000 or tonumber(job.stamp)
end

return records
