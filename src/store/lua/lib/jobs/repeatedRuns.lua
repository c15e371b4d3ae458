-- Failed and postponed runs, stored so that an outage does not fill the server. runs.lua stores the others.
--
-- A failed run is MessagePack: { attempt, worker, startedAt, durationMs, error, stack, last, workers, repeats }.
-- `error` and `stack` are digests of `errorTexts`. The runs that follow with the same error, up to attempt `last`, are
-- only three numbers each in `repeats`: the start after the first run's, the duration, and a position in `workers`.
-- They go into padding that the first run has set aside, so they add nothing. When that is full, the oldest go.
-- A postponed run has no `error` or `stack`, and its repeats are the postponed runs that follow it.

local details, errorTexts = require('jobs.details'), require('jobs.errorTexts')
local PADDING, WORKER_BYTES, REPEAT_NUMBERS = 260, 100, 3
local GONE = '{"name":"Error","message":"The text of this error was deleted from outside."}'
-- How MessagePack starts the field `error` and its digest. No UTF-8 text has these bytes.
local PACKED_ERROR = '\165error\176'
local repeatedRuns = {}

local function open(stored)
  -- The padding unpacks as further values.
  local run = stored and string.sub(stored, 1, 1) ~= '{' and cmsgpack.unpack(stored)
  return run and run.repeats and run
end

-- The error and all that it wraps, outermost first.
local function flatten(error, all)
  all[#all + 1] = error
  for _, member in ipairs(error.errors or {}) do
    flatten(member, all)
  end
  return error.cause and flatten(error.cause, all) or all
end

-- Stacks are left out, since their last frames differ with what the event loop was doing.
local function digestOf(errors)
  local parts = {}
  for at, error in ipairs(errors) do
    parts[at] = table.concat({ error.name, error.code or '', error.message, #(error.errors or {}) }, '\0')
  end
  return errorTexts.digest(table.concat(parts, '\0'))
end

-- Puts a mark in place of each message, so that errors whose messages differ can share a stack.
local function withoutMessages(stack, errors)
  stack = string.gsub(stack, '\1', '?')
  local parts, from = {}, 1
  for at, error in ipairs(errors) do
    local first, last = string.find(stack, error.message, from, true)
    if first then
      parts[#parts + 1] = string.sub(stack, from, first - 1) .. '\1' .. at .. '\1'
      from = last + 1
    end
  end
  return table.concat(parts) .. string.sub(stack, from)
end

-- 0 stands for the first run's worker, and -1 for one whose name there is no room for.
local function positionOf(first, worker)
  if worker == first.worker then return 0 end
  local bytes = #worker + 2
  for at, name in ipairs(first.workers) do
    if name == worker then return at end
    bytes = bytes + #name + 2
  end
  if bytes > WORKER_BYTES then return -1 end
  table.insert(first.workers, worker)
  return #first.workers
end

local function addRepeat(job, field, first, size, run, isFinal)
  local repeats = first.repeats
  for _, number in ipairs({ run.startedAt - first.startedAt, run.durationMs, positionOf(first, run.worker) }) do
    repeats[#repeats + 1] = number
  end
  first.last = run.attempt
  local packed = cmsgpack.pack(first)
  while #packed > size and #repeats > REPEAT_NUMBERS do
    first.repeats = { unpack(repeats, REPEAT_NUMBERS + 1) }
    repeats, packed = first.repeats, cmsgpack.pack(first)
  end
  details.erase(job, field)
  details.write(job, field, isFinal and packed or packed .. string.rep(' ', size - #packed))
end

local function share(job, digest, text)
  -- The job that brings a text is charged for it, so that `keep.bytes` bounds these too.
  if errorTexts.acquire(digest, text) then job.metadata.noteBytes = (job.metadata.noteBytes or 0) + #text end
  return digest
end

local function setDigests(job, digests)
  details.erase(job, 'errors')
  details.write(job, 'errors', digests)
end

-- Puts digests in place of the run's error, whose texts the job then shares with others.
local function shareError(job, run, digest, errors)
  local error, stack = run.error, run.error.stack
  error.stack = nil
  run.error = share(job, digest, cjson.encode(error))
  if stack then
    stack = withoutMessages(stack, errors)
    run.stack = share(job, errorTexts.digest(stack), stack)
  end
  setDigests(job, (details.read(job, 'errors') or '') .. run.error .. (run.stack or ''))
end

-- A failure spends an attempt, and a postponement does not.
local function attemptsSpent(run)
  return run.error and 1 or 0
end

-- Takes a run as JSON. Returns what to store as the job's next run, or nothing if it repeats the last one.
function repeatedRuns.compact(job, json, isFinal)
  local run = cjson.decode(json)
  local errors = run.error and flatten(run.error, {})
  local digest, field = errors and digestOf(errors), 'run:' .. (job.metadata.runs or 0)
  local stored = job.metadata.runs and redis.call('HGET', details.key(job.id), field)
  local previous = open(stored)
  if previous and previous.error == digest and previous.last + attemptsSpent(run) == run.attempt then
    return addRepeat(job, field, previous, #stored, run, isFinal)
  end

  run.outcome, run.last, run.workers, run.repeats = nil, run.attempt, {}, {}
  if errors then shareError(job, run, digest, errors) end
  -- The run before this one will not be repeated.
  if previous then
    details.erase(job, field)
    details.write(job, field, cmsgpack.pack(previous))
  end
  return cmsgpack.pack(run) .. (isFinal and '' or string.rep(' ', PADDING))
end

-- The job's oldest run is about to be deleted.
function repeatedRuns.forget(job, field)
  local run = open(redis.call('HGET', details.key(job.id), field))
  if not (run and run.error) then return end
  local digests = run.error .. (run.stack or '')
  setDigests(job, string.sub(details.read(job, 'errors') or '', #digests + 1))
  errorTexts.release(digests)
end

-- The digest of a stored run's error, if the run is a failed one, at much less cost than `expand`.
function repeatedRuns.errorDigest(stored)
  local _, from = string.find(stored, PACKED_ERROR, 1, true)
  return from and string.sub(stored, from + 1, from + CONST.DIGEST_DIGITS)
end

local function readError(run)
  local error = cjson.decode(errorTexts.read(run.error) or GONE)
  local errors, stack = flatten(error, {}), run.stack and errorTexts.read(run.stack)
  if stack then
    error.stack = string.gsub(stack, '\1(%d+)\1', function(at)
      return (errors[tonumber(at)] or error).message
    end)
  end
  return error
end

-- Any stored run as JSON. One of these has its `repeats` as a list of { attempt, worker, startedAt, durationMs }.
function repeatedRuns.expand(stored)
  local first = open(stored)
  if not first then return stored end
  local numbers, repeats = first.repeats, {}
  for at = 1, #numbers, REPEAT_NUMBERS do
    local offset, durationMs, position = unpack(numbers, at, at + REPEAT_NUMBERS - 1)
    local later = (#numbers - at + 1) / REPEAT_NUMBERS - 1
    repeats[#repeats + 1] = {
      attempt = first.last - later * attemptsSpent(first),
      worker = position == 0 and first.worker or first.workers[position] or '',
      startedAt = first.startedAt + offset,
      durationMs = durationMs,
    }
  end
  first.outcome = first.error and 'failed' or 'postponed'
  first.error, first.repeats = first.error and readError(first), repeats[1] and repeats
  first.stack, first.last, first.workers = nil, nil, nil
  return cjson.encode(first)
end

return repeatedRuns
