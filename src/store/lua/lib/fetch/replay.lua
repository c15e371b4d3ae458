-- Answers a fetch whose reply was lost, with the same claim and the same refusals.
-- Returns the claim in its stored form, and the records of its jobs.

local call = require('core.call')
local queue = require('core.queue')

return function(token, refused, notices)
  local claimedAt, claimed = require('fetch.held').parse(redis.call('HGET', queue.held, token))
  local ids, found = {}, {}
  for _, id in ipairs((require('core.split')(claimed))) do
    local record = redis.call('HGET', call.base .. 'jobs', id)
    if record then
      ids[#ids + 1], found[#found + 1] = id, record
    end
  end
  notices.refused = refused ~= '' and require('core.split')(refused) or nil
  notices.replayed, notices.lateMs = true, claimedAt ~= '' and call.ms - claimedAt or nil
  queue.save()
  return (claimedAt ~= '' and claimedAt or require('core.msText')) .. table.concat(ids, ','), found
end
