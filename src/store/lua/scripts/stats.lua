#!lua flags=no-writes
-- A queue's numbers, at a cost that does not grow with its backlog.

local call = require('core.call')
local queue = require('core.queue')
local state = queue.state
local books = require('stats.ledger')()

local epochs = {}
for _, epoch in ipairs(redis.call('SMEMBERS', require('fetch.held').WORKERS)) do
  local worker, overdue, definition =
    unpack(redis.call('HMGET', require('fetch.held').key(epoch), 'worker', 'overdue', 'policy'))
  local version = definition and cjson.decode(definition).version or 1
  epochs[epoch] = { version = version, running = 0, stuck = overdue and cjson.decode(overdue) or nil }
  if overdue then epochs[epoch].stuck.worker = worker end
end
for _, claim in ipairs(books.claims) do
  local epoch = epochs[claim.epoch]
  epoch.running, epoch.since = epoch.running + claim.count, math.min(epoch.since or claim.startedAt, claim.startedAt)
end

local totals = { enqueued = books.enqueued }
for _, name in ipairs({ 'completed', 'failedAttempts', 'recovered', 'died', 'cancelled', 'expired', 'removed' }) do
  totals[name] = require('core.tallies').read(name)
end

local rateLiftsAt = state.limited and select(2, require('limits.limits').room())

local tallies = {
  at = call.ms,
  oldestWaitingMs = books.oldestWaitingMs,
  epochs = epochs,
  totals = totals,
  arrived = require('stats.backlog').arrived(books),
  paused = state.paused or false,
  heldUntil = require('limits.holds').endOf(state) and math.ceil(state.heldUntil / 1000),
  rateLiftsAt = rateLiftsAt and math.ceil(rateLiftsAt / 1000),
  stoppedGroups = state.hasGroups and require('limits.resting').summary() or { paused = 0, held = 0 },
  overriddenGroups = state.hasGroups and require('limits.overridden').count() or 0,
  origin = require('limits.policies').origin(),
  heldKeys = require('jobs.keys').countHeld(),
  setAside = state.hasNewer and require('jobs.versions').count(),
  history = books.kept,
  unaccounted = books.unaccounted,
  blockedSchedule = state.blockedSchedule and require('jobs.overlap').blocked(),
  overdueTickMs = math.max(0, math.floor((call.now - (state.nextTick or call.now)) / 1000)),
}
for name, count in pairs(books.counts) do
  tallies[name] = count
end

return {
  [FIELD.statsReply.tallies] = cjson.encode(tallies),
  [FIELD.statsReply.policy] = next(require('limits.policy')) ~= nil and cjson.encode(require('limits.policy')),
}
