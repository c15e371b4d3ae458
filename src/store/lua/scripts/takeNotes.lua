#!lua flags=allow-oom
-- Deletes the notes that have been delivered, and returns some of the rest. A short lease keeps several processes from
-- delivering the same notes, which would be harmless but wasteful.

local call = require('core.call')
local queue = require('core.queue')
local state, NOTES = queue.state, call.base .. 'notes'
local MAX_BYTES = 128 * 1024

if #ARGV > ARG.COUNT then redis.call('HDEL', NOTES, unpack(ARGV, ARG.COUNT + 1)) end
local lease = state.relayLease
local isOthers = lease
  and lease.relayer ~= ARG.relayer
  and require('core.isLeased')(lease.untilMs, CONST.RELAY_LEASE_MS)
if isOthers or not state.hasNotes then return {} end

local ids, found, bytes = redis.call('HRANDFIELD', NOTES, 100), {}, 0
for _, id in ipairs(ARG.isLast == '' and ids or {}) do
  local note = redis.call('HGET', NOTES, id)
  found[#found + 1], found[#found + 2], bytes = id, note, bytes + #note
  if bytes > MAX_BYTES then break end
end
state.hasNotes = #ids > 0 or nil
state.relayLease = #found > 0 and { relayer = ARG.relayer, untilMs = call.ms + CONST.RELAY_LEASE_MS } or nil
queue.hasNews = state.hasNotes and #found == 0
queue.save()
return found
