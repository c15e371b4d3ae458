-- The receipt of a relay: the ids that have been added from one origin, such as a batch of an inbox.
-- It lasts until the source has deleted its own record, and some minutes more. A sender that was frozen for longer than
-- that is past its `validUntil`, and is refused.

local call = require('call')
local receipts = require('receipts')
local UNRELEASED_LIFE = 30 * 24 * 3600 * 1000
local relays = {}

-- Returns false if the sender is too late.
function relays.open(settings)
  if call.ms > settings.validUntil then return false end
  local ids = require('split')(redis.call('HGET', receipts.ANSWERS, settings.origin) or '')
  local known, relay = {}, {}
  for _, id in ipairs(ids) do known[id] = true end

  function relay.has(id)
    return known[id]
  end

  function relay.hasAny(first)
    for at = first, #ids > 0 and #ARGV or 0, 2 do
      if known[ARGV[at]] then return true end
    end
  end

  function relay.add(id)
    ids[#ids + 1] = id
  end

  function relay.save()
    receipts.keep(settings.origin, call.ms + UNRELEASED_LIFE, table.concat(ids, ','))
  end

  return relay
end

return relays
