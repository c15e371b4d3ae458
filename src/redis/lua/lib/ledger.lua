-- Checks a queue's counters against the structures that really hold its jobs.

local base = require('call').base
local state = require('queue').state

-- Returns the census, with `dead`, `running`, the `claims`, and two differences that are 0 when the books are right:
-- `missing` jobs were enqueued and are now nowhere, and `unrecorded` ones stand somewhere but have no record.
return function()
  local books = require('census')()
  books.claims, books.running, books.dead = require('held').all(), 0, redis.call('ZCARD', base .. 'dead')
  for _, claim in ipairs(books.claims) do
    claim.count = select(2, string.gsub(claim.ids, ',', '')) + 1
    books.running = books.running + claim.count
  end
  local present = books.waiting - books.unread + books.delayed + books.running + books.dead
  local ended = (state.completed or 0) + (state.cancelled or 0) + (state.expired or 0) + (state.removed or 0)
  local lostEvents = state.feed and math.max(0, require('topic').state.published - state.feed.read) - books.unread or 0
  books.missing = state.enqueued + lostEvents - ended - present - (state.missingWrittenOff or 0)
  books.unrecorded = present + state.kept - redis.call('HLEN', base .. 'jobs') - (state.unrecordedWrittenOff or 0)
  -- A job without a record is dropped when its turn comes, and then is missing instead. Its write-off moves with it.
  if books.missing == -books.unrecorded and books.missing > 0 and books.missing <= (state.unrecordedWrittenOff or 0) then
    books.missing, books.unrecorded = 0, 0
  end
  books.enqueued = state.enqueued + lostEvents + books.unread
  return books
end
