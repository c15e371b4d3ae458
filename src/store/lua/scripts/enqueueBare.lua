#!lua
-- Adds jobs that have no settings: nothing -> waiting. It is refused whole when the server is out of memory.
-- Every call pays for the Lua that the server has loaded, and this needs a third of what `enqueue` does.

local queue = require('core.queue')

return require('core.change')(ARG.ticket, function()
  local limit, last = queue.state.maxWaiting, #ARGV
  if limit then
    local room = math.max(0, limit - require('stats.census')().counts.waiting)
    last = math.min(last, ARG.COUNT + room * FIELD.newJob.COUNT)
  end
  if last > ARG.COUNT then require('jobs.plain')(ARGV, ARG.COUNT, last) end
  if last == #ARGV then return queue.isNew and cjson.encode({ isNew = true }) or '' end

  local full = {}
  for at = last, #ARGV - 1, FIELD.newJob.COUNT do
    full[#full + 1] = ARGV[at + FIELD.newJob.id]
  end
  return cjson.encode({ isNew = queue.isNew or nil, full = full, maxWaiting = limit })
end)
