-- The frame of a script that changes a queue once, however often it is sent. ARGV[2] is its ticket.
return function(work)
  local queue = require('queue')
  return require('once')(function()
    queue.beginChange()
    local answer = work()
    queue.save()
    return answer
  end)
end
