#!lua flags=no-writes
-- Reads what later runs need of these jobs' details. src/protocol/journal.ts describes the fields.

local call, details, records = require('core.call'), require('jobs.details'), require('jobs.records')
local MAX_BYTES = 2 * 1024 * 1024
-- Details of so few bytes cost less to send than to sift.
local READ_WHOLE_UP_TO = 512
local isWanted = { message = true, family = true }
if ARG.factsOnly == '' then
  isWanted.step, isWanted.failure, isWanted.wait, isWanted.checkpoint = true, true, true, true
end

-- Returns the wanted fields and their values, and the size of those.
local function readWanted(key)
  local names, fields, bytes = {}, {}, 0
  for _, name in ipairs(redis.call('HKEYS', key)) do
    if isWanted[string.match(name, '^%a+')] then names[#names + 1] = name end
  end
  for index, value in ipairs(#names > 0 and redis.call('HMGET', key, unpack(names)) or {}) do
    fields[2 * index - 1], fields[2 * index], bytes = names[index], value, bytes + #value
  end
  return fields, bytes
end

local reply, bytes = {}, 0
for index, record in ipairs(redis.call('HMGET', call.base .. 'jobs', unpack(ARGV, ARG.COUNT + 1))) do
  local id = ARGV[ARG.COUNT + index]
  local key, size = details.key(id), record and records.number(record, '"noteBytes":') or 0
  local fields
  if size <= READ_WHOLE_UP_TO then
    fields = redis.call('HGETALL', key)
  else
    fields, size = readWanted(key)
  end
  bytes = bytes + size
  -- It starts as a list, which costs less than a table of numbered keys.
  local reading = { 0, 0, 0 }
  reading[FIELD.journalRead.now], reading[FIELD.journalRead.fields] = call.ms, fields
  reading[FIELD.journalRead.signals] = record and records.number(record, '"signals":') or 0
  reply[index] = reading
  if bytes > MAX_BYTES then break end
end
return reply
