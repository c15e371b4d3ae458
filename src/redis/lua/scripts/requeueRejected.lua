#!lua flags=allow-oom
-- Deletes a rejected inbox item, and if a list is named, pushes it there again.
-- ARGV: clock, ticket, the item's id, the list's key or ''.
-- Reply: '1' if there was such an item, or else ''.

return require('receipts').once(ARGV[2], function()
  local key, id = require('call').base .. 'rejected', ARGV[3]
  local entry = redis.call('XRANGE', key, id, id)[1]
  if not entry then return '' end
  if ARGV[4] ~= '' then redis.call('LPUSH', ARGV[4], entry[2][4]) end
  redis.call('XDEL', key, id)
  return '1'
end)
