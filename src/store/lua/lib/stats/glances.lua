-- Jobs' texts, at little cost. Lua hashes every byte of a string that it makes, so records and errors go out as they came.

local errorTexts, searched = require('jobs.errorTexts'), require('stats.searched')
local DETAILS = require('jobs.details').key('')
local BRACE, DIGITS = 123, CONST.DIGEST_DIGITS
local byte, find = string.byte, string.find
local glances = {}
local lines, records, count, details, endings = {}, {}, 0, {}, {}
local digests, numbers, uses, unloaded = {}, {}, {}, {}
local lastCursor, lastTime, lastEntry

-- Notes that the latest job has this error or stack.
local function use(digest)
  local number = numbers[digest]
  if not number then
    number = #digests + 1
    numbers[digest], digests[number], unloaded[#unloaded + 1] = number, digest, digest
  end
  local last = #uses
  uses[last + FIELD.textUse.job], uses[last + FIELD.textUse.text] = count, number
end

-- Both readers return the details to send, and their size.
local function readAll(id, record, digest)
  local stack = digest and searched.digestIn(record, '"soleStack":"')
  if stack then
    use(digest)
    use(stack)
  end
  if stack or not find(record, '"noteBytes":', CONST.STAMP_DIGITS, true) then return nil, 0 end
  local fields, kept, bytes = redis.call('HGETALL', DETAILS .. id), nil, 0
  for at = 1, #fields, 2 do
    local field, value = fields[at], fields[at + 1]
    if field == 'errors' then
      for from = 1, #value, DIGITS do
        use(string.sub(value, from, from + DIGITS - 1))
      end
    elseif byte(value) == BRACE or not find(field, '^run:') then
      kept, bytes = kept or {}, bytes + #value
      kept[#kept + 1], kept[#kept + 2] = field, value
    end
  end
  return kept, bytes
end

local function readLatest(id, record, known)
  local data, digest, field, run = searched.read(id, record, known)
  if digest then use(digest) end
  if run then return { 'data', data or '', field, run }, #run + #(data or '') end
  return data and { 'data', data }, data and #data or 0
end

-- To write a number is costly, and neighbours often stand in the same place.
local function placeOf(cursor, time, entry)
  if cursor == lastCursor and time == lastTime and entry == lastEntry then return '' end
  local position = entry and string.format('%d', entry.position) or ''
  if entry and entry ~= lastEntry then endings[position] = glances.endingOf(entry) end
  lastCursor, lastTime, lastEntry = cursor, time, entry
  return cursor .. '\t' .. (time and string.format('%d', time) or '') .. '\t' .. position
end

-- `entry` is a finished job's history entry, and `digest` is from `searched.loadErrors`. Returns the bytes that it read.
function glances.add(id, cursor, time, record, entry, digest, isWhole)
  local line = count * FIELD.glance.COUNT
  lines[line + FIELD.glance.id], lines[line + FIELD.glance.place] = id, placeOf(cursor, time, entry)
  count = count + 1
  records[count] = record
  local fields, bytes = (isWhole and readAll or readLatest)(id, record, digest)
  if fields then details[id] = fields end
  return bytes
end

function glances.endingOf(entry)
  return { position = entry.position, starts = entry.starts, outcome = entry.outcome, worker = entry.worker }
end

-- Reads the earlier errors and the stacks of the jobs that were added since the last call. Returns their bytes.
function glances.loadErrors()
  local bytes = errorTexts.load(unloaded)
  unloaded = {}
  return bytes
end

function glances.reply()
  glances.loadErrors()
  local texts = {}
  for at = 1, #digests do
    texts[at] = errorTexts.read(digests[at]) or ''
  end
  return {
    [FIELD.glances.lines] = table.concat(lines, '\n'),
    [FIELD.glances.records] = records,
    [FIELD.glances.texts] = texts,
    [FIELD.glances.uses] = uses,
    [FIELD.glances.details] = cjson.encode(details),
    [FIELD.glances.endings] = cjson.encode(endings),
  }
end

return glances
