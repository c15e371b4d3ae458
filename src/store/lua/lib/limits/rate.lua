-- A rate limit as a sliding window: no span of `per` ever holds more than `limit` starts.
--
-- The `owner` of a rate, such as a queue's state or a group, has the log `started`: { time, count, time, count, ... }.
-- The log says nothing of the rule, so a new rule applies at once to the starts that were made under the old one.
-- Starts in the same 64th of a window share an entry, which has the time of the latest. So the log stays short at any
-- limit, and errs only toward waiting.

local now = require('core.call').now
local SLICES = 64
local rate = {}

local function logOf(owner, rule)
  local log = owner.started or owner.starts or {}
  -- Formats 1 and 2 have `starts`, whose times are those at which the starts stop counting.
  if owner.starts then
    for at = 1, #log, 2 do
      log[at] = log[at] - rule.per * 1000
    end
    owner.started, owner.starts = log, nil
  end
  -- A start that lies ahead was made by a clock that has since stepped back.
  for at = #log - 1, 1, -2 do
    if log[at] <= now then break end
    log[at] = now
  end
  return log
end

local function windowsOf(rule)
  return { rule, unpack(rule.also or {}) }
end

-- The shortest of the rule's windows and `other`, if that is given, in milliseconds.
function rate.shortestWindow(rule, other)
  for _, window in ipairs(windowsOf(rule)) do
    other = math.min(other or window.per, window.per)
  end
  return other
end

-- Returns how many may start now and, if none may, when that ends. `reserved` starts are about to be made: if they alone
-- fill the window, there is no such time yet.
function rate.allowance(owner, rule, reserved)
  local log, allowed, liftsAt = logOf(owner, rule), math.huge, nil
  for _, window in ipairs(windowsOf(rule)) do
    local left, span = window.limit - (reserved or 0), window.per * 1000
    for at = #log - 1, 1, -2 do
      if left <= 0 or log[at] + span <= now then break end
      left = left - log[at + 1]
      if left <= 0 then liftsAt = math.max(liftsAt or 0, log[at] + span) end
    end
    allowed = math.min(allowed, left)
  end
  return math.max(0, allowed), liftsAt
end

-- The shortest window that still holds a start made at `time`, in microseconds.
local function spanAround(time, windows)
  local shortest
  for _, window in ipairs(windows) do
    local span = window.per * 1000
    if time + span > now and span < (shortest or math.huge) then shortest = span end
  end
  return shortest
end

function rate.charge(owner, rule, count)
  local log, windows, kept, size = logOf(owner, rule), windowsOf(rule), {}, 0
  log[#log + 1] = now
  log[#log + 1] = count
  for at = 1, #log, 2 do
    local time = log[at]
    local span = spanAround(time, windows)
    if span and size > 0 and math.floor(kept[size - 1] * SLICES / span) == math.floor(time * SLICES / span) then
      kept[size - 1], kept[size] = time, kept[size] + log[at + 1]
    elseif span then
      kept[size + 1], kept[size + 2], size = time, log[at + 1], size + 2
    end
  end
  owner.started = kept
end

-- Takes back one start that was charged at `time`, or just after.
function rate.refund(owner, rule, time)
  -- Its entry may be gone, and a later one must not pay for it.
  if not spanAround(time, windowsOf(rule)) then return end
  local log = logOf(owner, rule)
  for at = 1, #log, 2 do
    if log[at] >= time and log[at + 1] > 0 then
      log[at + 1] = log[at + 1] - 1
      return
    end
  end
end

-- When the owner's starts no longer count toward the rule, if it has one.
function rate.forgetsAt(owner, rule)
  local log, time = rule and logOf(owner, rule) or {}, 0
  if #log == 0 then return time end
  for _, window in ipairs(windowsOf(rule)) do
    time = math.max(time, log[#log - 1] + window.per * 1000)
  end
  return time
end

-- How many starts the rule's first window holds.
function rate.used(owner, rule)
  local log, used = logOf(owner, rule), 0
  for at = 1, #log, 2 do
    if log[at] + rule.per * 1000 > now then used = used + log[at + 1] end
  end
  return used
end

return rate
