-- Ends the runs that a worker reports in its exchange. This is the fence: a report counts only if its job is still in the
-- claim that it names.

local queue = require('queue')
local state = queue.state

-- ARGV[first..last] is <token> <ids> <bytes> for each batch of plain jobs that completed, and `values[2 + n]` is what the
-- server holds for the nth of them. After `last` comes <token> <id> <report> <text> for each other run.
-- Appends the claims that have shrunk to `writes`, and returns the ids that were refused.
return function(worker, values, first, last, writes)
  local claims, emptied, refused = {}, {}, {}

  -- The claim as a list of ids, in which `has` marks those that are left.
  local function open(token, value)
    local claim = claims[token]
    if not claim then
      claim = value and require('split')(string.sub(value, 14)) or {}
      local has = {}
      for at = 1, #claim do has[claim[at]] = true end
      claim.has, claim.startedAt, claims[token] = has, value and string.sub(value, 1, 13), claim
    end
    return claim
  end

  local function take(claim, id)
    if claim.has[id] then
      claim.has[id] = nil
      return true
    end
    refused[#refused + 1] = id
  end

  for at = first, last, 3 do
    local token, ids, value = ARGV[at], ARGV[at + 1], values[(at - first) / 3 + 3]
    local count, bytes = string.match(ARGV[at + 2], '(%d+) (%d+)')
    if value and string.sub(value, 14) == ids then
      emptied[#emptied + 1] = token
    else
      local claim, accepted = open(token, value), {}
      for id in string.gmatch(ids, '[^,]+') do
        if take(claim, id) then accepted[#accepted + 1] = id end
      end
      if #accepted < tonumber(count) then ids, count = table.concat(accepted, ','), #accepted end
    end
    if count ~= 0 then
      state.running, state.completed = state.running - count, (state.completed or 0) + count
      require('history')('completed', 0, string.sub(value, 1, 13), count, bytes, ids, worker)
      if state.feed then require('feed').acknowledge(ids) end
    end
  end

  local decoded = {}
  for at = last + 1, #ARGV, 4 do
    local token, id, report = ARGV[at], ARGV[at + 1], ARGV[at + 2]
    local claim = claims[token] or open(token, redis.call('HGET', queue.held, token))
    if take(claim, id) then
      state.running = state.running - 1
      local job = require('records').load(id)
      decoded[report] = decoded[report] or cjson.decode(report)
      if job then require('reports').apply(job, decoded[report], ARGV[at + 3], { startedAt = claim.startedAt, worker = worker }) end
    else
      require('lingering').release(id)
    end
  end

  for token, claim in pairs(claims) do
    local left = {}
    for at = 1, #claim do
      if claim.has[claim[at]] then left[#left + 1] = claim[at] end
    end
    if #left > 0 then
      writes[#writes + 1] = token
      writes[#writes + 1] = claim.startedAt .. table.concat(left, ',')
    else
      emptied[#emptied + 1] = token
    end
  end
  if #emptied > 0 then redis.call('HDEL', queue.held, unpack(emptied)) end
  return refused
end
