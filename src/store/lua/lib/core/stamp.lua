-- The enqueue time of this call's new jobs. It is later than that of any waiting job, even when the server's clock steps back.
-- Ids keep the order within a call.
local call = require('core.call')
local queue = require('core.queue')
local counters, now = queue.counters, call.now
if counters.stamp > now + 1000000 then counters.stamp = require('core.rewindStamp')() end
counters.stamp = math.max(now, counters.stamp + 1)
return string.format('%016d', counters.stamp)
