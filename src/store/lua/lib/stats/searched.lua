-- The texts that a search reads beside a job's record. Decoding every record and run would take longer than all the rest.

local repeatedRuns = require('jobs.repeatedRuns')
local DETAILS = require('jobs.details').key('')
local isPlain = require('jobs.records').isPlain
local find, match = string.find, string.match
local lastId, data, digest, field, run

-- The job's data may have such a field too, but it comes after the record's tab.
local function digestIn(record)
  local _, from = find(record, '"errorDigest":"', CONST.STAMP_DIGITS, true)
  return from
    and from < (find(record, '\t', CONST.STAMP_DIGITS, true) or 0)
    and string.sub(record, from + 1, from + CONST.DIGEST_DIGITS)
end

-- Returns the job's large data, and then its latest error: as a digest, or else as the field and the JSON of its run.
-- A sieve and a glance both ask for the same job, which is read once.
return function(id, record)
  if isPlain(record) then return end
  if id ~= lastId then
    lastId = id
    data = find(record, '"dataBytes":', CONST.STAMP_DIGITS, true) and redis.call('HGET', DETAILS .. id, 'data')
    digest, field, run = digestIn(record), nil, nil
    local _, from = find(record, '"errorRun":', CONST.STAMP_DIGITS, true)
    if from and not digest then
      field = 'run:' .. (match(record, '^%d+', from + 1) or '')
      run = redis.call('HGET', DETAILS .. id, field)
      digest = run and repeatedRuns.errorDigest(run)
    end
  end
  return data, digest, field, not digest and run
end
