-- Checks a queue's counters against the structures that really hold its jobs.

local base = require('core.call').base
local state = require('core.queue').state
local counters = require('core.queue').counters

-- A write-off only ever shrinks toward the difference that is left, so that old damage which heals is not taken for new.
local function stillOwed(writtenOff, difference)
  return math.max(math.min(0, writtenOff), math.min(math.max(0, writtenOff), difference))
end

-- Returns the census, with `running`, `kept`, the `claims`, and two differences that are 0 when the books are
-- right: `missing` jobs were enqueued and are now nowhere, and `unrecorded` ones stand somewhere but have no record.
-- What `reconcile` has written off is left out of `unaccounted`.
return function()
  local books = require('stats.census')()
  books.claims, books.running = require('fetch.held').all(), 0
  for _, claim in ipairs(books.claims) do
    claim.count = select(2, string.gsub(claim.ids, ',', '')) + 1
    books.running = books.running + claim.count
  end
  books.kept = counters.kept * redis.call('EXISTS', base .. 'history')
  local present = books.running - books.unread
  for _, count in pairs(books.counts) do
    present = present + count
  end
  local ended = 0
  for _, counter in ipairs(require('stats.endings')) do
    ended = ended + require('core.tallies').read(counter)
  end
  local lostEvents = state.feed and math.max(0, require('topics.feed').countUnread()) - books.unread or 0
  books.enqueued = counters.enqueued + lostEvents + books.unread
  books.missing = counters.enqueued + lostEvents - ended - present
  books.unrecorded = present + books.kept - redis.call('HLEN', base .. 'jobs')

  local missing, unrecorded = 0, 0
  if state.writtenOff then
    unrecorded = stillOwed(state.writtenOff.unrecorded, books.unrecorded)
    -- A job without a record is dropped when its turn comes, and then is missing instead. Its write-off moves with it.
    missing = stillOwed(state.writtenOff.missing + math.max(0, state.writtenOff.unrecorded - unrecorded), books.missing)
    state.writtenOff = (missing ~= 0 or unrecorded ~= 0) and { missing = missing, unrecorded = unrecorded } or nil
  end
  missing, unrecorded = books.missing - missing, books.unrecorded - unrecorded
  local unreachable = require('limits.unreachable').count()
  books.unaccounted = math.max(math.abs(missing), math.abs(unrecorded), unreachable)
  -- With fewer jobs missing than records that stand nowhere, some of those completed, and must not run again.
  books.hasUnplacedJobs = unrecorded < 0 and missing >= -unrecorded
  books.isMendable = books.hasUnplacedJobs or unreachable > 0
  return books
end
