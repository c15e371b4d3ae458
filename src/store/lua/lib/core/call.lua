-- What every script is given.
--
-- KEYS[1] is the `state` key of a queue, topic, inbox or the registry; all other keys start as it does. On Cluster,
-- KEYS[2] is a key that never exists, so that a slot in migration answers TRYAGAIN before anything runs.

local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2] + CLOCK_OFFSET * 1000

local call = {
  base = string.sub(KEYS[1], 1, -6),
  -- Scores are in microseconds, which keeps the order of calls. JSON holds milliseconds: cjson keeps 14 digits.
  now = now,
  ms = (now - now % 1000) / 1000,
  -- For failure.lua: the receipt that the script has written, and whether it is changing a queue. A module may add
  -- `onFailure`.
  receipt = false,
  isChanging = false,
}

return call
