-- The changes that rows of details make to their jobs' records. writes.lua gives the rows.
-- `changes.byId` has each record as text, as a job once a row has parsed it, or false if it is missing.

local call = require('core.call')
local records = require('jobs.records')
local JOBS, DETAILS, byId = call.base .. 'jobs', call.base .. 'job:', {}
local ids, found
local TIME = require('workflows.timePrefix')
local changes = { byId = byId }

function changes.read(changing)
  ids, found = changing, redis.call('HMGET', JOBS, unpack(changing))
  for at = 1, #ids do
    byId[ids[at]] = found[at]
  end
end

local function changeJob(job, head, text)
  local metadata, kind, field = job.metadata, head.kind, head.field
  metadata.noteBytes = (metadata.noteBytes or 0) + head.bytes
  if kind == 'entry' or kind == 'checkpoint' then
    -- The job is getting somewhere, so the crashes that it has been in do not count against it.
    metadata.hasJournal, metadata.crashes = true, nil
  elseif kind == 'log' then
    require('jobs.details').append(job, 'log', TIME .. text, CONST.KEPT_LOGS)
  elseif kind == 'take' then
    require('workflows.messages').take(job, field)
  elseif kind == 'family' then
    require('workflows.families').open(job, field, text)
  end
end

-- A plain job's first metadata follows from the row's head, and for a log from the line's length too. So it is encoded once
-- for each, and kept in the head.
local function changePlain(id, record, head, text)
  local kind = head.kind
  local variant = kind == 'log' and #text or 0
  local json = head.metadata[variant]
  if not json then
    local job = { id = id, metadata = {} }
    changeJob(job, head, text)
    json = cjson.encode(job.metadata)
    head.metadata[variant] = json
  elseif kind == 'log' then
    redis.call('HSET', DETAILS .. id, 'log:1', TIME .. text)
  end
  return records.withMetadata(record, json)
end

function changes.apply(id, head, text)
  local record = byId[id]
  local isText = type(record) == 'string'
  if isText and head.kind ~= 'take' and head.kind ~= 'family' and records.isPlain(record) then
    byId[id] = changePlain(id, record, head, text)
  else
    byId[id] = isText and records.parse(id, record) or record
    changeJob(byId[id], head, text)
  end
end

function changes.save()
  local fields, count = { false, false }, 0
  for at = 1, #ids do
    local id = ids[at]
    local record = byId[id]
    if record and record ~= found[at] then
      fields[count + 1], fields[count + 2] = id, type(record) == 'string' and record or records.format(record, true)
      count = count + 2
      -- `ids` may have the job again.
      byId[id] = nil
    end
  end
  if count > 0 then redis.call('HSET', JOBS, unpack(fields)) end
end

return changes
