-- Whether a lease of `lengthMs` that ends at `untilMs` still holds. One that ends too far ahead was taken by a clock that
-- has since stepped back.

local call = require('core.call')

return function(untilMs, lengthMs)
  return untilMs > call.ms and untilMs <= call.ms + lengthMs
end
