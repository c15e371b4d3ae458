#!lua
-- Adds jobs: nothing -> delayed or waiting. It is refused whole when the server is out of memory.

local queue = require('core.queue')

return require('core.change')(ARG.ticket, function()
  local terms, answer = cjson.decode(ARG.terms), { isNew = queue.isNew or nil }
  local intake = terms.transfer and require('jobs.transfer') or require('jobs.intake')
  intake(terms, ARGV, ARG.COUNT, answer)
  return next(answer) and cjson.encode(answer) or ''
end)
