-- The record of a job's runs, in its details. Each is given and read as JSON. The caller saves the job.

local details = require('jobs.details')
local KEPT = 200
local runs = {}

-- A run that suspended is stored as a MessagePack array, which starts with this byte. While no value of a hash exceeds
-- 64 bytes, the server stores the hash in half the memory, and millions of jobs may be suspended.
local ARRAY_OF_FOUR = 0x94

local function packSuspended(json)
  local run = cjson.decode(json)
  return cmsgpack.pack({ run.attempt, run.worker, run.startedAt, run.durationMs })
end

local function expand(stored)
  if not stored or string.byte(stored) ~= ARRAY_OF_FOUR then return require('jobs.repeatedRuns').expand(stored) end
  local run = { outcome = 'suspended' }
  run.attempt, run.worker, run.startedAt, run.durationMs = unpack(cmsgpack.unpack(stored))
  return cjson.encode(run)
end

-- `ending` has the run's `outcome`, its `error` if any, and `isFinal` if the job is dead.
function runs.add(job, json, ending)
  local stored = ending.outcome == 'suspended' and packSuspended(json) or json
  if ending.outcome == 'failed' or ending.outcome == 'postponed' then
    stored = require('jobs.repeatedRuns').compact(job, json, ending.isFinal)
  end
  if not stored then return end
  local oldest = (job.metadata.runs or 0) + 1 - KEPT
  if oldest > 0 then require('jobs.repeatedRuns').forget(job, 'run:' .. oldest) end
  details.append(job, 'run', stored, KEPT)
  local metadata = job.metadata
  if ending.error then
    metadata.errorRun = metadata.runs
    metadata.errorDigest = ending.outcome == 'failed' and require('jobs.repeatedRuns').errorDigest(stored) or nil
  elseif metadata.errorRun == oldest then
    metadata.errorDigest = nil
  end
end

function runs.read(job, number)
  return expand(details.read(job, 'run:' .. number))
end

-- The error of the latest run that had one.
function runs.latestError(job)
  local run = job.metadata.errorRun and runs.read(job, job.metadata.errorRun)
  return run and cjson.decode(run).error or nil
end

-- Takes all of a job's details, as fields and values.
function runs.expandAll(fields)
  for at = 1, #fields, 2 do
    if string.sub(fields[at], 1, 4) == 'run:' then fields[at + 1] = expand(fields[at + 1]) end
  end
  return fields
end

return runs
