#!lua flags=allow-oom
-- Writes off what the ledger cannot account for, so that the next loss shows again.
-- ARGV: clock, ticket.
-- Reply: how many jobs were unaccounted.

return require('change')(function()
  local queue = require('queue')
  require('hints').rebuild()
  local books = require('ledger')()
  queue.count('missingWrittenOff', books.missing)
  queue.count('unrecordedWrittenOff', books.unrecorded)
  queue.state.running = books.running
  return tostring(math.max(math.abs(books.missing), math.abs(books.unrecorded)))
end)
