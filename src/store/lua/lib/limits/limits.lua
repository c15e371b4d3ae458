-- A queue's `globalConcurrency` and `rate`.

local state = require('core.queue').state
local counters = require('core.queue').counters
local policy = require('limits.policy')
local limits = {}

-- Returns how many jobs may start now and, if the rate allows none, when it will.
function limits.room()
  local room = (policy.globalConcurrency or math.huge) - counters.running - (state.lingering or 0)
  if not policy.rate then return room end
  local allowed, liftsAt = require('limits.rate').allowance(state, policy.rate)
  return math.min(room, allowed), liftsAt
end

-- Counts jobs that have started. Returns whether no more may, and when that ends if time alone will end it.
function limits.charge(count)
  if policy.rate and count > 0 then require('limits.rate').charge(state, policy.rate, count) end
  local room, liftsAt = limits.room()
  return room <= 0, liftsAt
end

-- A job that was claimed at `time` has come back unstarted, and so does not count toward its queue's or its group's rate.
function limits.refund(job, time)
  local rate, groups = require('limits.rate'), job.metadata.group and require('limits.groups')
  if policy.rate then rate.refund(state, policy.rate, time) end
  local group = groups and groups.open(job.metadata.group)
  local rule = group and groups.rulesOf(group).rate
  if rule then rate.refund(group, rule, time) end
end

return limits
