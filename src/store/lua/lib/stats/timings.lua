-- The hash `timings` has the histograms of wait and run time since the queue was created. For ranges, copies of it are
-- kept from before the first addition of each minute for an hour, and of each quarter of an hour for a day:
--   <the number of the minute or the quarter> <field> <value> ...

local call = require('core.call')
local counters = require('core.queue').counters
local KEY = call.base .. 'timings'
local SCALES = {
  { key = KEY .. ':minutes', minutes = 1, kept = 61 },
  { key = KEY .. ':quarters', minutes = 15, kept = 97 },
}
local minute = math.floor(call.ms / 60000)
local timings = { KEY = KEY }

local function keepCopies()
  local copy = table.concat(redis.call('HGETALL', KEY), ' ')
  for _, scale in ipairs(SCALES) do
    local period = math.floor(minute / scale.minutes)
    if period ~= math.floor(counters.timedMinute / scale.minutes) then
      redis.call('RPUSH', scale.key, period .. ' ' .. copy)
      redis.call('LTRIM', scale.key, -scale.kept, -1)
    end
  end
  counters.timedMinute = minute
end

function timings.add(amounts)
  if counters.timedMinute ~= minute then keepCopies() end
  for field, amount in pairs(amounts) do
    redis.call('HINCRBY', KEY, field, amount)
  end
end

-- The hash as it was when the last `minutes` began; or nothing, if nothing has been added since.
function timings.before(minutes)
  local scale = SCALES[minutes < SCALES[1].kept and 1 or 2]
  local first = math.floor((minute - minutes + 1) / scale.minutes)
  for _, copy in ipairs(redis.call('LRANGE', scale.key, 0, -1)) do
    local period, rest = string.match(copy, '^(%d+) (.*)')
    if tonumber(period) >= first then
      local flat = {}
      for word in string.gmatch(rest, '%S+') do
        flat[#flat + 1] = word
      end
      return flat
    end
  end
end

return timings
