-- Ends the runs that a worker reports in its fetch. This is the fence: a report counts only if its job is still in the
-- claim that it names.

local queue = require('core.queue')
local counters = queue.counters

-- The runs follow `args[from]`, as the call `ackAndFetch` lays them out. `stored` has what the server holds for each claim
-- that the completions change. Appends the claims that have shrunk to `writes`, and returns the ids that were refused, if any.
return function(args, from, stored, changedClaims, worker, writes)
  local state, claims, refused = queue.state, {}, nil
  if changedClaims > 0 then
    local count, ids = args[from + FIELD.completions.count], args[from + FIELD.completions.ids]
    local bytes, starts = args[from + FIELD.completions.bytes], args[from + FIELD.completions.starts]
    local effects, detailLevel = args[from + FIELD.completions.effects], args[from + FIELD.completions.detailLevel]
    from = from + FIELD.completions.COUNT
    for index = 1, changedClaims do
      local token = args[from + FIELD.claimChange.token]
      local before, after = args[from + FIELD.claimChange.before], args[from + FIELD.claimChange.after]
      if stored[index] == before then
        claims[token] = after
      else
        refused = refused or {}
        claims[token] = require('fetch.claims').subtract(stored[index], token, before, after, refused)
      end
      from = from + FIELD.claimChange.COUNT
    end
    if effects ~= '' then require('fetch.effects')(cjson.decode(effects), ids, refused) end
    if refused then
      -- `refused` also has the token of each of its ids.
      for _, id in ipairs(refused) do
        require('fetch.lingering').release(id, refused[id])
      end
      count, ids = count - #refused, require('fetch.claims').without(ids, refused)
    end
    if count ~= 0 then
      local amount = count + 0
      counters.running, counters.completed = counters.running - amount, counters.completed + amount
      require('jobs.history')('completed', detailLevel, starts, count, bytes, ids, worker)
      if state.isWatched then require('watch.updates').allEntered((require('core.split')(ids)), 'completed') end
      if state.feed then require('topics.feed').acknowledge(ids) end
    end
  end
  if #args > from then refused = require('fetch.reports').applyAll(args, from, claims, worker, refused or {}) end

  local emptied = { nil, nil }
  for token, value in pairs(claims) do
    if value == '' then
      emptied[#emptied + 1] = token
    else
      writes[#writes + 1] = token
      writes[#writes + 1] = value
    end
  end
  if #emptied > 0 then redis.call('HDEL', queue.held, unpack(emptied)) end
  return refused and refused[1] and refused
end
