-- How several definitions of one queue, or of one shared limit, become a policy that breaks none of them.
-- A rule takes two values of its option, either of which may be nil, and returns the one that is in force.

local merge = {}

-- A definition that lacks the option has no say in it.
local function among(pick)
  return function(a, b)
    if a == nil then
      return b
    elseif b == nil then
      return a
    end
    return pick(a, b)
  end
end

local lowest, highest = among(math.min), among(math.max)
local either = among(function(a, b)
  return a or b
end)
local first = among(function(a)
  return a
end)

-- An object, with a rule for each field. A field that has none takes the first value.
local function fields(rules)
  return function(a, b)
    if a == nil and b == nil then return nil end
    local merged = {}
    for _, side in ipairs({ a or {}, b or {} }) do
      for name in pairs(side) do
        merged[name] = (rules[name] or first)((a or {})[name], (b or {})[name])
      end
    end
    return merged
  end
end

-- Every rate that no other implies. The slowest comes first, and has the rest as `also`.
local everyRate = among(function(a, b)
  local all, kept = { a, b }, {}
  for _, side in ipairs({ a, b }) do
    for _, rate in ipairs(side.also or {}) do
      all[#all + 1] = rate
    end
  end
  table.sort(all, function(x, y)
    return x.per > y.per or x.per == y.per and x.limit < y.limit
  end)
  for _, rate in ipairs(all) do
    if #kept == 0 or rate.limit < kept[#kept].limit then kept[#kept + 1] = { limit = rate.limit, per = rate.per } end
  end
  table.sort(kept, function(x, y)
    return x.limit * y.per < y.limit * x.per
  end)
  local slowest = table.remove(kept, 1)
  slowest.also = kept[1] and kept
  return slowest
end)

local groups = fields({ concurrency = lowest, rate = everyRate, ordered = either })

merge.limit = fields({ concurrency = lowest, rate = everyRate, groups = groups })

local everyLimit = among(function(a, b)
  local byName, all = {}, {}
  for _, side in ipairs({ a, b }) do
    for _, limit in ipairs(side) do
      byName[limit.name] = merge.limit(byName[limit.name], limit)
    end
  end
  for _, limit in pairs(byName) do
    all[#all + 1] = limit
  end
  table.sort(all, function(x, y)
    return x.name < y.name
  end)
  return all
end)

-- For a bound whose absence means that there is none.
local function loosest(a, b)
  return a and b and math.max(a, b)
end

-- The most generous retention.
local keep = among(fields({
  completed = highest,
  ['for'] = highest,
  bytes = highest,
  dead = function(a, b)
    local bounds = a and b and fields({ count = loosest, ['for'] = loosest })(a, b)
    return bounds and next(bounds) and bounds
  end,
}))

-- The definitions of two workers. Each worker runs its jobs by its own `attempts`, `timeout`, `backoff` and `delivery`,
-- so those are only for show.
merge.workers = fields({
  globalConcurrency = lowest,
  rate = everyRate,
  groups = groups,
  limits = everyLimit,
  boostAfter = lowest,
  maxWaiting = lowest,
  version = highest,
  keep = keep,
  alertAfter = lowest,
  attempts = highest,
  timeout = highest,
  backoff = first,
  delivery = among(function(a, b)
    return a == 'at-most-once' and a or b
  end),
})

-- A producer's definition replaces an earlier producer's, but never shortens retention or drops an order.
function merge.producers(earlier, later)
  later.keep = keep(earlier.keep, later.keep)
  if earlier.groups and earlier.groups.ordered then later.groups = groups(later.groups, { ordered = true }) end
  return later
end

-- An operator's limits stand in place of the same ones in `base`. With `isFinal`, one that is `false` is left out.
function merge.override(base, override, isFinal)
  local merged = {}
  for name, value in pairs(base or {}) do
    merged[name] = value
  end
  for name, value in pairs(override or {}) do
    if name == 'groups' then value = merge.override(merged.groups, value, isFinal) end
    if isFinal and not value then value = nil end
    merged[name] = value
  end
  return next(merged) and merged or nil
end

function merge.isSame(a, b)
  if type(a) ~= 'table' or type(b) ~= 'table' then return a == b end
  for name, value in pairs(a) do
    if not merge.isSame(value, b[name]) then return false end
  end
  for name in pairs(b) do
    if a[name] == nil then return false end
  end
  return true
end

return merge
