#!lua flags=allow-oom
-- Writes off what the ledger cannot account for, so that the next loss shows again.
-- ARGV: clock, ticket.

return require('change')(function()
  local state = require('queue').state
  require('hints').rebuild()
  local books = require('ledger')()
  state.writtenOff = { missing = books.missing, unrecorded = books.unrecorded }
  state.running = books.running
  return ''
end)
