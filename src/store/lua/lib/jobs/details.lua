-- A job's details: one hash for all that a plain job does without. Its fields are `data`, `result`, `resultError`,
-- `progress`, `run:<n>`, `errors`, `log:<n>` and those of its journal (src/protocol/journal.ts). The metadata field `noteBytes` says that it exists, and how large it is.
-- The caller saves the job.

local base = require('core.call').base
local details = {}

function details.key(id)
  return base .. 'job:' .. id
end

-- How each of its children ended. It exists only if the metadata has `families`.
function details.childrenKey(id)
  return base .. 'children:' .. id
end

function details.write(job, field, text)
  redis.call('HSET', details.key(job.id), field, text)
  job.metadata.noteBytes = (job.metadata.noteBytes or 0) + #text
end

function details.read(job, field)
  return job.metadata.noteBytes and redis.call('HGET', details.key(job.id), field)
end

function details.readProgress(id)
  return string.match(redis.call('HGET', details.key(id), 'progress') or '', '\t(.*)')
end

function details.erase(job, field)
  local key = details.key(job.id)
  job.metadata.noteBytes = (job.metadata.noteBytes or 0) - redis.call('HSTRLEN', key, field)
  redis.call('HDEL', key, field)
end

-- Adds to a numbered series of which only the latest `kept` stay. The metadata field `<kind>s` counts them.
function details.append(job, kind, text, kept)
  local number = (job.metadata[kind .. 's'] or 0) + 1
  job.metadata[kind .. 's'] = number
  details.write(job, kind .. ':' .. number, text)
  if number > kept then details.erase(job, kind .. ':' .. (number - kept)) end
end

function details.clear(job)
  local key = details.key(job.id)
  require('jobs.errorTexts').deleteUsers(job.metadata.families and { key, details.childrenKey(job.id) } or { key })
end

return details
