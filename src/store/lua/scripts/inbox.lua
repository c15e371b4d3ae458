#!lua flags=allow-oom
-- Finishes an inbox's current batch, and begins the next.
--
-- All processes share one `processing` list, whose first items are the batch, so order holds among any number of them.
-- `state` is the batch: { token, count, owner, heldUntil }. When its owner has been quiet for a while, another gets the
-- same batch under the same token, which gives the same job ids. The token is made here: one from the caller
-- would name a second batch if the call were sent again after another process had finished the first.

local call = require('core.call')
local PROCESSING, REJECTED = call.base .. 'processing', call.base .. 'rejected'
local MAX_ITEMS, MAX_BYTES, HOLD = 1000, 2 * 1024 * 1024, 2000
local list, caller = ARG.list, ARG.caller
local packed = redis.call('GET', KEYS[1])
local batch = packed and cmsgpack.unpack(packed)

local function reply(token, items)
  return { [FIELD.inboxBatch.now] = call.ms, [FIELD.inboxBatch.token] = token, [FIELD.inboxBatch.items] = items }
end

if batch and batch.token == ARG.finishedToken then
  for at = ARG.COUNT, #ARGV - 1, FIELD.rejection.COUNT do
    local item = redis.call('LINDEX', PROCESSING, ARGV[at + FIELD.rejection.index])
    redis.call('XADD', REJECTED, '*', 'reason', ARGV[at + FIELD.rejection.reason], 'item', item or '')
  end
  -- A batch that outlived its items would be finished again, at the cost of the next ones.
  redis.call('DEL', KEYS[1])
  call.onFailure = function()
    redis.call('SET', KEYS[1], packed)
  end
  redis.call('LTRIM', PROCESSING, batch.count, -1)
  batch, call.onFailure = nil, false
end
if ARG.wantsBatch ~= '1' then return require('topics.readers').forget(caller) end
require('topics.readers').note(caller)
if batch and batch.owner ~= caller and require('core.isLeased')(batch.heldUntil, HOLD) then return reply('', {}) end

local items = redis.call('LRANGE', PROCESSING, 0, (batch and batch.count or MAX_ITEMS) - 1)
if not batch then
  local bytes, kind = 0, redis.call('TYPE', list).ok
  if #items == 0 and kind ~= 'list' and kind ~= 'none' then
    return redis.error_reply(
      'WRONGTYPE Its key holds a ' .. kind .. ', not a list. Delete that key, or give the inbox another.'
    )
  end
  while kind == 'list' and #items < MAX_ITEMS and bytes < MAX_BYTES do
    local item = redis.call('LMOVE', list, PROCESSING, 'RIGHT', 'RIGHT')
    if not item then break end
    items[#items + 1], bytes = item, bytes + #item
  end
  if #items == 0 then return nil end
  batch = { token = string.format('%s%x', caller, call.now), count = #items }
end
batch.owner, batch.heldUntil = caller, call.ms + HOLD
redis.call('SET', KEYS[1], cmsgpack.pack(batch))
return reply(batch.token, items)
