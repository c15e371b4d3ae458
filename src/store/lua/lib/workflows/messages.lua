-- The messages that a job has been sent and has not received. They are fields of its details: `message:<number>`, and
-- `sent:<hash>`, with its message's number, for each key that has been used. The metadata counts them.

local call = require('core.call')
local details = require('jobs.details')
local messages = {}

local function isAwaited(job, name)
  for _, awaited in ipairs(job.metadata.awaits or {}) do
    if awaited == name then return true end
  end
  return false
end

-- Returns false if the job has no room for it.
function messages.add(job, name, key, isUnparsed, data)
  local metadata, quoted = job.metadata, cjson.encode(name)
  local sent = key ~= '' and 'sent:' .. redis.sha1hex(quoted .. key)
  if sent and details.read(job, sent) then return true end
  local text = string.format('%d\t', call.ms) .. quoted .. '\t' .. isUnparsed .. '\t' .. data
  local count, bytes = (metadata.messages or 0) + 1, (metadata.messageBytes or 0) + #text
  if count > CONST.MAX_MESSAGES or bytes > CONST.MAX_JOURNAL_BYTES then return false end
  metadata.messages, metadata.messageBytes = count, bytes
  local number = tostring((metadata.signals or 0) + 1)
  details.write(job, 'message:' .. number, text)
  if sent then details.write(job, sent, number) end
  require('workflows.suspension').signal(job, isAwaited(job, name))
  return true
end

-- The caller saves the job.
function messages.take(job, field)
  local metadata, bytes = job.metadata, redis.call('HSTRLEN', details.key(job.id), field)
  if bytes == 0 then return end
  details.erase(job, field)
  metadata.messages = metadata.messages > 1 and metadata.messages - 1 or nil
  metadata.messageBytes = metadata.messages and metadata.messageBytes - bytes
end

-- The messages of a job whose details are about to be deleted, for `restore`. One that it has received is forgotten,
-- and so may be sent again under its key.
function messages.copy(job)
  local inbox = { metadata = job.metadata, fields = {} }
  for _, field in ipairs(redis.call('HKEYS', details.key(job.id))) do
    local isKey = string.find(field, '^sent:')
    if string.find(field, '^message:') or isKey and details.read(job, 'message:' .. details.read(job, field)) then
      inbox.fields[field] = details.read(job, field)
    end
  end
  return inbox
end

-- The caller saves the job.
function messages.restore(job, inbox)
  local metadata, former = job.metadata, inbox.metadata
  metadata.signals, metadata.messages, metadata.messageBytes = former.signals, former.messages, former.messageBytes
  metadata.hasJournal = true
  for field, text in pairs(inbox.fields) do
    details.write(job, field, text)
  end
end

return messages
