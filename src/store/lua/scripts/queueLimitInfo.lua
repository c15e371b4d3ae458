#!lua flags=no-writes
-- A queue's own limits and their use now, in the words of a shared limit.

local state, policy = require('core.queue').state, require('limits.policy')
local counters = require('core.queue').counters
local groups, rate = require('limits.groups'), require('limits.rate')
local origin = require('limits.policies').origin()

local function asLimit(rules)
  if not rules then return nil end
  local perGroup = rules.groups and { concurrency = rules.groups.concurrency, rate = rules.groups.rate }
  return { concurrency = rules.globalConcurrency, rate = rules.rate, groups = perGroup and next(perGroup) and perGroup }
end

local function usageOf(name)
  local group = groups.open(name)
  local rules = groups.rulesOf(group)
  return {
    inForce = { concurrency = rules.ordered and 1 or rules.concurrency, rate = rules.rate },
    override = group.override,
    paused = group.paused,
    running = group.running,
    started = rules.rate and rate.used(group, rules.rate),
    isReached = group.size > 0 and not group.turn or nil,
  }
end

local usage = {
  inForce = asLimit(policy),
  defined = asLimit(origin.defined or policy),
  override = asLimit(origin.override),
  paused = state.paused,
  running = counters.running,
  started = policy.rate and rate.used(state, policy.rate),
  isReached = require('limits.limits').room() <= 0 and require('stats.census')().counts.waiting > 0 or nil,
}
return require('limits.overridden').report(usage, ARG.group, tonumber(ARG.count), usageOf)
