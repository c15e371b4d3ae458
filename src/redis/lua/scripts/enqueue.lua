#!lua
-- Adds jobs: nothing -> delayed or waiting. It is refused whole when the server is out of memory.
--
-- ARGV: clock, ticket, settings, then <id> <options, tab, data> for each job, then the data of the `large` ones.
-- Settings are JSON: { maxWaiting, relay, plain, keys, large }. `plain` says that every job is small, is due now and needs no
-- more than to be stored, provided that its key is free; `keys` then has each job's, all different. With only `plain`
-- to say, the settings are ''.
-- A `relay`, { origin, validUntil }, marks jobs that come from another slot with fixed ids: each is added once, however
-- many processes send it.
-- Reply: '' if all were added; or else JSON: { duplicates: { id: the other job's id }, full: [id], isNew, stale }.

local queue = require('queue')
local FIRST = 4

local function addOne(id, text, answer, hasRoom)
  local admission = require('admission')
  local job, due = admission.parse(id, text)
  local key = job.traits.key
  local entry = key and require('keys').holder(key)
  local other
  if entry then other, entry = require('duplicates').merge(entry, job, due) end
  if other then
    answer.duplicates = answer.duplicates or {}
    answer.duplicates[id] = other
  elseif not hasRoom then
    answer.full = answer.full or {}
    table.insert(answer.full, id)
  elseif entry then
    require('duplicates').follow(entry, job, due)
  else
    if key then require('keys').write(key, { id = id, heldUntil = job.holdKey and require('call').ms + job.holdKey }) end
    admission.add(job, due)
  end
  answer.holds = answer.holds or job.holdKey
  return hasRoom and not other, due
end

local function addEach(settings, answer)
  local room = settings.maxWaiting and settings.maxWaiting - require('census')().waiting or math.huge
  local relay = settings.relay and require('relays').open(settings.relay)
  if relay == false then
    answer.stale = true
    return
  end
  local isPlain = settings.plain and room >= (#ARGV - FIRST + 1) / 2 and not (relay and relay.hasAny())
  if isPlain and (not settings.keys or require('keys').takeAll(settings.keys, FIRST)) then
    require('admission').addPlain(FIRST, #ARGV)
    for at = FIRST, relay and #ARGV or 0, 2 do relay.add(ARGV[at]) end
  else
    for at = FIRST, #ARGV - (settings.large or 0), 2 do
      local id = ARGV[at]
      if not (relay and relay.has(id)) then
        local added, due = addOne(id, ARGV[at + 1], answer, room > 0)
        if added and not due then room = room - 1 end
        if added and relay then relay.add(id) end
      end
    end
  end
  if relay then relay.save() end
  if answer.holds then require('keys').prune() end
  answer.holds = nil
end

return require('change')(function()
  local answer = { isNew = queue.isNew or nil }
  if ARGV[3] == '' then require('admission').addPlain(FIRST, #ARGV) else addEach(cjson.decode(ARGV[3]), answer) end
  return next(answer) and cjson.encode(answer) or ''
end)
