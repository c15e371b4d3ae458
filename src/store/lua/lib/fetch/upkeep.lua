-- The occasional parts of a worker's fetch.

local call = require('core.call')
local queue = require('core.queue')
local held = require('fetch.held')
local state = queue.state
local counters = queue.counters
local upkeep = {}

function upkeep.join(epoch, join)
  redis.call('HSET', held.key(epoch), 'worker', join.worker, 'policy', join.policy)
  redis.call('SADD', held.WORKERS, epoch)
end

-- The part of a sweep that reads the ledger. It comes before the call's changes, while the books are whole.
function upkeep.audit()
  if state.repair then return end
  if redis.call('HLEN', call.base .. 'jobs') <= counters.kept then
    state.mayExpire = nil
    if state.version then require('jobs.versions').reset() end
    return
  end
  local books = require('stats.ledger')()
  if books.isMendable then require('repair.progress').begin(books.hasUnplacedJobs) end
end

-- Clears away what has run out, and tells the worker what it needs to check the books: who serves the queue, and what
-- the server thinks that it holds.
function upkeep.sweep(epoch, notices)
  require('core.receipts').prune()
  require('jobs.keys').prune()
  if counters.kept > 0 then require('jobs.retention').trim() end
  if state.died then require('jobs.deadRetention')() end
  if state.plannedAt then require('jobs.rewind').check() end
  if state.feed then require('topics.feed').sweep() end
  if state.isWatched then require('watch.watchers').prune() end
  notices.epochs = redis.call('SMEMBERS', held.WORKERS)
  if state.hasSuspended or state.hasChildren then notices.relatives = require('workflows.notes').relatives() end
  notices.claims = {}
  for _, claim in ipairs(select(2, held.read(epoch))) do
    notices.claims[claim.token] = require('core.split')(claim.ids)
  end
end

return upkeep
