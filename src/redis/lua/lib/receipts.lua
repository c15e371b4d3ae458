-- Receipts make a call safe to send twice: the second time, it gets the first answer.
-- `receipts` scores each by its expiry, and `answers` holds the answer where there is more to say than "done".

local call = require('call')
local RECEIPTS, ANSWERS = call.base .. 'receipts', call.base .. 'answers'
local receipts = { ANSWERS = ANSWERS, LIFE = 600000 }

local function drop(names)
  if #names == 0 then return end
  redis.call('ZREM', RECEIPTS, unpack(names))
  redis.call('HDEL', ANSWERS, unpack(names))
end

function receipts.prune()
  drop(redis.call('ZRANGEBYSCORE', RECEIPTS, 0, call.ms, 'LIMIT', 0, 500))
end

function receipts.expiry(name)
  return tonumber(redis.call('ZSCORE', RECEIPTS, name)) or 0
end

function receipts.keep(name, untilMs, answer)
  redis.call('ZADD', RECEIPTS, untilMs, name)
  if answer then redis.call('HSET', ANSWERS, name, answer) end
end

-- `ticket` is the receipt's name, how long the caller may go on resending, and the receipts that it is done with.
-- `work` returns a string; the empty one costs least. A repeat writes too (the new expiry), so that WAIT covers it.
function receipts.once(ticket, work)
  local name, patience, finished = string.match(ticket, '^(%S+) (%d+) (.*)')
  if redis.call('ZADD', RECEIPTS, string.format('%d', call.ms + patience + receipts.LIFE), name) == 0 then
    return redis.call('HGET', ANSWERS, name) or ''
  end
  if finished == '' then receipts.prune() else drop(require('split')(finished)) end
  local answer = work()
  if answer ~= '' then redis.call('HSET', ANSWERS, name, answer) end
  return answer
end

return receipts
