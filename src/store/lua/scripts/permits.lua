#!lua flags=allow-oom
-- A worker's one call on a shared limit: it says which permits it has and wants, and collects those granted to it.

local MAX_GRANTS, MAX_FORECASTS, MAX_ROOM = 500, 20, 1000000

local call = require('core.call')
local limit, holders, scopes = require('permits.limit'), require('permits.holders'), require('permits.scopes')
local id, request = ARG.holder, cjson.decode(ARG.request)
local holder = holders.read(id) or { sequence = 0 }
if holder.sequence >= request.sequence then
  -- A repeat writes too, so that WAIT covers the first copy's grants.
  holders.write(id, holder)
  return holder.reply
end

local reply = { at = call.ms }
holders.answer(id)
if holder.sequence + 1 < request.sequence then reply.lost = { scopes = holders.scopes(id) } end
if holder.definition ~= ARG.definition then
  holder.definition = ARG.definition
  holders.write(id, holder)
  holders.redefine()
end
for _, stake in ipairs(request.stakes) do
  scopes.update(id, stake)
end
if request.listsHolders then
  reply.holders = holders.ids()
  require('permits.recount')(reply.holders)
end
local whole = scopes.open('')
scopes.openDue()
-- The caller needs a forecast for the permits that it collects, or it would pass each on after one job.
local granted = holders.takeGranted(MAX_GRANTS)
for at = 1, math.min(#granted, MAX_FORECASTS) do
  scopes.open(granted[at])
end
reply.returns, reply.rateWindow = scopes.flush(id)
limit.save()
reply.room = math.max(0, math.min(MAX_ROOM, (scopes.roomIn(whole, limit.rules()))))

local grants, nextDue = holders.collect(), scopes.nextDue()
reply.generation, reply.isPerGroup, reply.grants = limit.state.generation, limit.isPerGroup(), grants[1] and grants
reply.wakeIn = #granted == MAX_GRANTS and 0 or nextDue and math.max(0, math.ceil((nextDue - call.now) / 1000))
holder.sequence, holder.reply = request.sequence, cjson.encode(reply)
holders.write(id, holder)
return holder.reply
