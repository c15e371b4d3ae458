-- The queue's running totals, by name. Those that every queue has are among its `counters`, and the rest in its `state`.

local queue = require('core.queue')
local POSITIONS = { enqueued = FIELD.counters.enqueued, completed = FIELD.counters.completed }
local tallies = {}

-- `from` is by default the queue as this script has changed it.
function tallies.read(name, from)
  from = from or queue
  return from.counters[POSITIONS[name]] or from.state[name] or 0
end

function tallies.add(name, amount)
  local position = POSITIONS[name]
  if position then
    queue.counters[position] = queue.counters[position] + amount
  else
    queue.state[name] = (queue.state[name] or 0) + amount
  end
end

return tallies
