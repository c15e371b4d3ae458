-- Takes out of a claim's ids and records the jobs that cannot run: those whose records are missing, and while
-- `queue.sifts`, those that have expired or are too new for the worker. Returns true if that has let others start.

local queue = require('core.queue')

return function(ids, records)
  local kept, hasFreed = 0, false
  for at = 1, #ids do
    -- A record that was deleted from outside cannot run. The ledger goes on counting it as unaccounted.
    local record = records[at]
    if record and not (queue.sifts and require('fetch.sift')(ids[at], record)) then
      kept = kept + 1
      ids[kept], records[kept] = ids[at], record
    elseif not record and queue.state.hasGroups then
      require('limits.groups').undoStart(ids[at])
      hasFreed = true
    end
  end
  for at = #ids, kept + 1, -1 do
    ids[at], records[at] = nil, nil
  end
  return hasFreed
end
