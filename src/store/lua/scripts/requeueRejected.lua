#!lua flags=allow-oom
-- Deletes the oldest of an inbox's rejected items in a range of ids, as many as one pass may take. If a list is named,
-- it pushes them there again, in the order that they came.

local REJECTED = require('core.call').base .. 'rejected'
local MAX_ITEMS, MAX_BYTES = 500, 2 * 1024 * 1024
local first, last, list = ARG.first, ARG.last, ARG.list

return require('core.once')(ARG.ticket, function()
  local taken, bytes = 0, 0
  while taken < MAX_ITEMS and bytes < MAX_BYTES do
    -- One at a time, since an item's size is known only once it has been read.
    local entry = redis.call('XRANGE', REJECTED, first, last, 'COUNT', 1)[1]
    if not entry then break end
    local id, fields = unpack(entry)
    local item = fields[FIELD.storedRejection.item]
    if list ~= '' then redis.call('LPUSH', list, item) end
    redis.call('XDEL', REJECTED, id)
    taken, bytes = taken + 1, bytes + #item
  end
  return tostring(taken)
end)
