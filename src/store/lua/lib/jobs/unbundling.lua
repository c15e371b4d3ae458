-- Takes single jobs out of bundles, for an operator's change or a repair. bundles.lua describes them.

local bundles = require('jobs.bundles')
local WAITING = require('core.call').base .. 'waiting'
local unbundling = {}

-- If this member of `waiting` is a bundle, its jobs wait singly from now on. The surplus is left as it was.
function unbundling.takeApart(member, score)
  if not string.find(member, ',', 1, true) then return end
  require('jobs.singly')(member, score)
  redis.call('ZREM', WAITING, member)
end

local function asBundleOf(id, member)
  local before, after = require('core.cut')(member, id)
  return before and { member = member, before = string.sub(before, 1, -2), after = string.sub(after, 2) }
end

-- What the latest removal left of its bundle. A bulk action takes jobs in their order, so the next is most often in there.
local remainder = ''

-- Returns the bundle that has the job, as { member, before, after }: the ids on either side of it.
function unbundling.find(job)
  local likely = asBundleOf(job.id, remainder)
  if likely and redis.call('ZSCORE', WAITING, remainder) then return likely end
  -- A hyphen sorts just after a comma, and so after a bundle that starts with this id.
  local rank = require('core.ranks').of(WAITING, job.stamp .. bundles.HALF, job.id .. '-') - 1
  return asBundleOf(job.id, rank >= 0 and redis.call('ZRANGE', WAITING, rank, rank)[1] or '')
end

function unbundling.remove(job, bundle)
  redis.call('ZREM', WAITING, bundle.member)
  local added = 0
  for _, part in ipairs({ bundle.before, bundle.after }) do
    if part ~= '' then added = added + redis.call('ZADD', WAITING, job.stamp .. bundles.HALF, part) end
  end
  bundles.addSurplus(-added)
  remainder = bundle.after
end

return unbundling
