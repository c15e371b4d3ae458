-- The list `failures`: the latest failed attempts, newest first, from which health tells what is going wrong.

local call = require('core.call')
local queue = require('core.queue')
local KEY, KEPT = call.base .. 'failures', 100
local failures, entries = {}, {}

require('core.beforeSave')(function()
  redis.call('LPUSH', KEY, unpack(entries))
  redis.call('LTRIM', KEY, 0, KEPT - 1)
end)

local function describe(error)
  local addsCode = error.code and not string.find(error.message, error.code, 1, true)
  return error.name .. ': ' .. error.message .. (addsCode and ' (' .. error.code .. ')' or '')
end

-- `run` is the JSON of the failed run. The root cause is taken from it, since that may be all that sets an error apart.
function failures.add(error, run)
  local cause = string.find(run, '"cause":', 1, true) and cjson.decode(run).error.cause
  while cause and cause.cause do
    cause = cause.cause
  end
  require('core.tallies').add('failedAttempts', 1)
  entries[#entries + 1] = string.format('%d %d ', call.ms, queue.counters.completed)
    .. describe(error)
    .. (cause and '; caused by ' .. describe(cause) or '')
end

return failures
