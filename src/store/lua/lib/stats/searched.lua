-- The texts that a search reads beside a job's record. Decoding every record and run would take longer than all the rest.

local errorTexts, repeatedRuns = require('jobs.errorTexts'), require('jobs.repeatedRuns')
local DETAILS = require('jobs.details').key('')
local isPlain = require('jobs.records').isPlain
local find, match, sub = string.find, string.match, string.sub
local searched = {}
local lastId, data, field, run

-- A digest of the record's metadata, given as `"name":"`. The job's data may have such a field too, after the tab.
function searched.digestIn(record, name)
  local _, from = find(record, name, CONST.STAMP_DIGITS, true)
  return from
    and from < (find(record, '\t', CONST.STAMP_DIGITS, true) or 0)
    and sub(record, from + 1, from + CONST.DIGEST_DIGITS)
end

-- Reads the latest errors of many jobs with one command. Returns each one's digest, if its record has it, and their bytes.
function searched.loadErrors(records)
  local digests, all = {}, {}
  for at = 1, #records do
    local record = records[at]
    digests[at] = record and not isPlain(record) and searched.digestIn(record, '"errorDigest":"') or false
    if digests[at] then all[#all + 1] = digests[at] end
  end
  return digests, errorTexts.load(all)
end

-- Returns the job's large data, and then its latest error: as a digest, or else as the field and the JSON of its run.
-- `digest` is from `loadErrors`. A sieve and a glance both ask for the same job, which is read once.
function searched.read(id, record, digest)
  if isPlain(record) then return end
  if id ~= lastId then
    lastId, field, run = id, nil, nil
    data = find(record, '"dataBytes":', CONST.STAMP_DIGITS, true) and redis.call('HGET', DETAILS .. id, 'data')
    local from = not digest and select(2, find(record, '"errorRun":', CONST.STAMP_DIGITS, true))
    if from then
      field = 'run:' .. (match(record, '^%d+', from + 1) or '')
      run = redis.call('HGET', DETAILS .. id, field)
    end
  end
  digest = digest or run and repeatedRuns.errorDigest(run)
  return data, digest, field, not digest and run
end

return searched
