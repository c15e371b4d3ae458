-- Plain jobs that arrive together wait together. A member of `waiting` may be a bundle: several ids, in their order and
-- with commas. Its score is their records' stamp and a half. All other scores are whole, so no job can sort into its midst.
-- `bundled` is how many more jobs than members `waiting` has. `state.hasBundles` lasts until `waiting` is empty.

local base = require('core.call').base
local state = require('core.queue').state
local WAITING, BUNDLED = base .. 'waiting', base .. 'bundled'
local SIZE = 16
local bundles = { HALF = '.5' }

function bundles.addSurplus(change)
  if change ~= 0 and redis.call('INCRBY', BUNDLED, string.format('%d', change)) <= 0 then redis.call('DEL', BUNDLED) end
end

function bundles.surplus()
  return tonumber(redis.call('GET', BUNDLED)) or 0
end

function bundles.forget()
  state.hasBundles = nil
  redis.call('DEL', BUNDLED)
end

-- Adds the first `size` of the ids.
function bundles.add(ids, size, stamp)
  local members, score = {}, stamp .. bundles.HALF
  for first = 1, size, SIZE do
    members[#members + 1] = score
    members[#members + 1] = table.concat(ids, ',', first, math.min(first + SIZE - 1, size))
  end
  redis.call('ZADD', WAITING, unpack(members))
  state.hasBundles = true
  bundles.addSurplus(size - #members / 2)
end

-- Takes the first `want` ids, and says whether any are left. With `takesApart`, the rest of a bundle waits singly.
function bundles.pop(want, takesApart)
  local split, format = require('core.split'), string.format
  local ids, used, added, more = {}, 0, 0, false
  local pageSize = (want - want % SIZE) / SIZE + 2
  repeat
    local page =
      redis.call('ZRANGE', WAITING, used == 0 and '0' or format('%d', used), format('%d', used + pageSize - 1))
    for at = 1, #page do
      more = #ids == want
      if more then break end
      local member = page[at]
      local _, from = split(member, ids, want)
      if from <= #member then
        local score, rest = redis.call('ZSCORE', WAITING, member), string.sub(member, from)
        added = takesApart and require('jobs.singly')(rest, score) or redis.call('ZADD', WAITING, score, rest)
        more = true
      end
      used = used + 1
    end
    local isLast = #page < pageSize
    pageSize = pageSize * 2
  until more or isLast

  if used > 0 then redis.call('ZREMRANGEBYRANK', WAITING, '0', used == 1 and '0' or format('%d', used - 1)) end
  if more then
    bundles.addSurplus(used - added - #ids)
  else
    bundles.forget()
  end
  return ids, more
end

return bundles
