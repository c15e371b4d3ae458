-- The parent's side of children. A family is the children of one wait: its details have `family:<wait's number>`, which
-- is `Family` of src/protocol/journal.ts, and the hash `children:<id>` has how each child ended, unless the family has
-- that itself, as `results`. The metadata field `families` counts those that are open.

local call = require('core.call')
local details = require('jobs.details')
local records = require('jobs.records')
local COUNTERS = { completed = 'completed', unstorable = 'completed', removed = 'cancelled' }
local COUNTS = { 'heard', 'completed', 'dead', 'cancelled', 'expired', 'bytes', 'isTooLarge', 'failure' }
local ENDING_TABS, RESULT_TABS = 3, 2
local MAX_BYTES_TOGETHER = 1024
local families = {}
local lastRelative

local function load(id, field)
  local json = redis.call('HGET', details.key(id), field)
  return json and cjson.decode(json)
end

local function save(id, field, family)
  redis.call('HSET', details.key(id), field, cjson.encode(family))
end

local function isOpen(family)
  return not family.endedAt and not family.isAbandoned
end

-- Has the children's queue cancel those that are left, and forget the family.
local function close(job, wait, family)
  job.metadata.families = (job.metadata.families or 1) - 1
  job.metadata.noteBytes = (job.metadata.noteBytes or 0) + family.bytes
  local fields = cjson.encode(family.home) .. (family.heard < family.expected and '\tearly' or '')
  require('workflows.notes').add(family.queue, 'close', family.token .. ' ' .. wait .. ' ' .. job.id, fields)
  if family.heard < family.expected then require('workflows.notes').flush() end
end

-- After a retry of the parent, a family takes the place of an earlier one, whose completed children stand.
-- Returns false if it is there already.
local function replace(job, field, family)
  local former = load(job.id, field) or { completed = 0, bytes = 0 }
  if former.token == family.token then return false end
  family.completed, family.bytes, family.isTooLarge = former.completed, former.bytes, former.isTooLarge
  family.expected, family.results = family.total - family.completed, former.results
  family.endedAt = family.expected == 0 and call.ms or nil
  save(job.id, field, family)
  return true
end

-- Begins a family, given as it is before any child has ended. The caller saves the job.
function families.open(job, field, json)
  local family, open = cjson.decode(json), job.metadata.families or 0
  if family.queue ~= lastRelative then redis.call('SADD', call.base .. 'relatives', family.queue) end
  lastRelative = family.queue
  local isFirst = family.total > 0 and redis.call('HSETNX', details.key(job.id), field, json) == 1
  if isFirst or replace(job, field, family) then
    job.metadata.families = open + (family.endedAt and 0 or 1)
  else
    job.metadata.families = math.max(open, 1)
  end
end

-- The job has ended. The caller saves it.
function families.abandon(job)
  for _, field in ipairs(redis.call('HKEYS', details.key(job.id))) do
    local wait = string.match(field, '^family:(%d+)')
    local family = wait and load(job.id, field)
    if family and isOpen(family) then
      family.isAbandoned = true
      close(job, wait, family)
      save(job.id, field, family)
    end
  end
end

local function suffixOf(id)
  return string.sub(id, -CONST.CHILD_SUFFIX_LENGTH)
end

-- The first in the list; or under 'cancel' the first in time, since that one caused the others.
local function isFirstFailure(family, id)
  if not family.failure then return true end
  return family.onFailure ~= 'cancel' and require('core.ranks').precedes(suffixOf(id), suffixOf(family.failure))
end

-- `ending` is the child's part of a note. Returns what to store for it.
local function count(family, ending, id, outcome)
  local counter, bytes = COUNTERS[outcome] or outcome, #ending - #id - #outcome - ENDING_TABS
  family.heard, family[counter] = family.heard + 1, family[counter] + 1
  if outcome ~= 'completed' and isFirstFailure(family, id) then family.failure = id end
  if family.bytes + bytes > CONST.MAX_RESULTS_BYTES then
    family.isTooLarge = family.isTooLarge or outcome == 'completed' or nil
    return family.token .. string.sub(ending, 1, #ending - bytes)
  end
  family.bytes = family.bytes + bytes
  return family.token .. ending
end

-- All the families of a script share these lists, since to grow a table costs more than to fill it.
local endings, ids, outcomes, fields, writes = {}, {}, {}, {}, {}

-- A child counts once for each token, however often its note arrives. The fields and values of the new endings go into
-- `writes`. Returns how many items that makes.
-- The field `wait` has a copy of the counts, from which a delivery goes on if the last failed before it saved the family.
local function countEndings(key, wait, family, text)
  local total, written, prefix = 0, 0, wait .. ':'
  for ending, id, outcome in string.gmatch(text, '(\t([^\t]+)\t(%a+)\t[^\t]*)') do
    total = total + 1
    endings[total], ids[total], outcomes[total], fields[total] = ending, id, outcome, prefix .. suffixOf(id)
  end
  local stored = redis.call('HMGET', key, wait, unpack(fields, 1, total))
  local copy = stored[1] and cjson.decode(stored[1])
  if copy and copy.token == family.token and copy.heard > family.heard then
    for _, name in ipairs(COUNTS) do
      family[name] = copy[name]
    end
  end
  for at = 1, total do
    local known = stored[at + 1]
    if not known or string.sub(known, 1, #family.token) ~= family.token then
      writes[written + 1] = fields[at]
      writes[written + 2] = count(family, endings[at], ids[at], outcomes[at])
      written = written + 2
    end
  end
  return written
end

-- A small family whose children are all heard to have completed at once, as a single child is, keeps their results itself.
-- Returns false for any other.
local function countTogether(family, text)
  if family.heard > 0 or #text > MAX_BYTES_TOGETHER then return false end
  local results, completed = string.gsub(text, '\tcompleted\t', '\t')
  if completed < family.total then return false end
  family.heard, family.completed, family.results = completed, completed, results
  family.bytes = #results - completed * (#family.token + CONST.CHILD_SUFFIX_LENGTH + RESULT_TABS)
  return true
end

-- Applies a line of the kind `ended` or `made`. The parent is signalled when the wait has its answer, and when the last
-- child of a family that was closed early has reported, since a retry waits for that.
function families.hear(kind, token, wait, id, text)
  local field = 'family:' .. wait
  local family = load(id, field)
  if not family or family.token ~= token then return end
  local wasWhole, written = family.heard >= family.expected, 0
  if kind == 'ended' then
    if family.results then return end
    written = countTogether(family, text) and 0 or countEndings(details.childrenKey(id), wait, family, text)
  elseif not family.isCounted then
    family.expected, family.isCounted = tonumber(text), true
  end
  local isWhole = family.heard >= family.expected
  local hasAnswer = isOpen(family) and (isWhole or family.failure and family.onFailure == 'cancel')
  local job = (hasAnswer or isWhole and not wasWhole) and records.load(id)
  if job and hasAnswer then family.endedAt = call.ms end
  local json = cjson.encode(family)
  if written > 0 then redis.call('HSET', details.childrenKey(id), wait, json, unpack(writes, 1, written)) end
  if job and hasAnswer then close(job, wait, family) end
  if job then require('workflows.suspension').signal(job, true) end
  redis.call('HSET', details.key(id), field, json)
end

return families
