-- A replay with a limit repeats only so many events, and the cursor then passes over the others that it had read.
-- `state.feed.gaps` lists those stretches in order, each as { after, last, cursor }: the numbers of the event before it
-- and of its last event, and the id of that last one. The first always lies ahead of the cursor.

local state = require('core.queue').state
local gaps = {}

-- How many of the events after number `after`, up to `last`, are in gaps.
function gaps.between(after, last)
  local count = 0
  for _, gap in ipairs(state.feed.gaps or {}) do
    count = count + math.max(0, math.min(last, gap.last) - math.max(after, gap.after))
  end
  return count
end

-- The gap that has the event of this number, if any does.
function gaps.find(number)
  for _, gap in ipairs(state.feed.gaps or {}) do
    if gap.after < number and number <= gap.last then return gap end
  end
end

-- The cursor is about to go back to number `after`. Of the events that have been read since then, all but the first
-- `limit` become gaps.
function gaps.leave(after, limit)
  local at, left = state.feed, {}
  for _, read in ipairs({ { after = after, last = at.read, cursor = at.cursor }, unpack(at.gaps or {}) }) do
    local repeated = math.min(limit, read.last - read.after)
    read.after, limit = read.after + repeated, limit - repeated
    if read.after < read.last then left[#left + 1] = read end
  end
  at.gaps = left[1] and left
end

-- Takes the cursor past any gap that it has reached. Returns whether it moved.
function gaps.pass()
  local at = state.feed
  local before = at.read
  while at.gaps and at.gaps[1].after <= at.read do
    local gap = table.remove(at.gaps, 1)
    if gap.last > at.read then
      at.cursor, at.read = gap.cursor, gap.last
    end
    at.gaps = at.gaps[1] and at.gaps
  end
  return at.read > before
end

return gaps
