#!lua flags=allow-oom
-- Lets one relay at a time work on an outbox. The lease only saves the others' effort: jobs.transfer keeps rows from
-- being relayed twice. A report that has no reading leaves the last one in place.

local call = require('core.call')
local OUTBOXES = call.base .. 'outboxes'
local stored = redis.call('HGET', OUTBOXES, ARG.id)
local last = stored and cjson.decode(stored) or { heldUntil = 0, readAt = call.ms }
local isOthers = stored and last.relay ~= ARG.relay
if isOthers and require('core.isLeased')(last.heldUntil, last.heldUntil - last.seenAt) then return false end

local entry = cjson.decode(ARG.report)
entry.relay, entry.heldUntil, entry.seenAt = ARG.relay, call.ms + ARG.lease, call.ms
entry.readAt = entry.reading and call.ms or last.readAt
if not entry.reading then
  entry.reading, entry.problem = last.reading, entry.problem or last.problem
end
redis.call('HSET', OUTBOXES, ARG.id, cjson.encode(entry))
return call.ms
