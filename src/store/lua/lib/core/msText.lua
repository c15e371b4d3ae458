-- The call's time in milliseconds, as text of a fixed width.
local call = require('core.call')
return string.format('%013d', call.ms)
