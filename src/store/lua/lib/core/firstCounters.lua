-- The counters of a queue that has none stored: it is new, or it is in format 1 or 2, whose `state` had each by name.
return function(state)
  local counters = {}
  for position, name in ipairs(CONST.COUNTER_NAMES) do
    counters[position], state[name] = state[name] or 0, nil
  end
  -- Those formats had no peaks, so the minute begins again. The first fetch learns when to trim.
  counters.minute, counters.trimAt = 0, -1
  return counters
end
