-- Adds the ids of a list with commas to `waiting`, each as a member of its own. Returns how many that made.
return function(ids, score)
  local members = {}
  for at, id in ipairs((require('core.split')(ids))) do
    members[2 * at - 1], members[2 * at] = score, id
  end
  return redis.call('ZADD', require('core.call').base .. 'waiting', unpack(members))
end
