-- Walks over the jobs of one state, from a cursor that stays good while jobs come and go.
-- Each calls `visit(id, cursor, time, extra)` until that returns false, and returns true if it reached the end.
-- The `cursor` that a job is visited with is only good for `walks.locate`: it may lack the id at its end. And since to
-- read scores costs as much as to glance at the jobs, a walk for glances may give no `time`.

local call = require('core.call')
local state = require('core.queue').state
local counters = require('core.queue').counters
local ranks = require('core.ranks')
local base = call.base
local PAGE = 200
local walks = {}

-- A source is { order, key, from, to, newestFirst, page, omitsScores }, with `from` and `to` as ranks.
local function walkSorted(source, score, id, visit)
  local key, from, to = source.key, source.from or 0, source.to or redis.call('ZCARD', source.key) - 1
  if score and source.newestFirst then to = ranks.of(key, score, id) - 1 end
  if score and not source.newestFirst then from = math.max(from, ranks.of(key, score, id, true)) end
  local order = source.order .. ' '
  local width, place = source.omitsScores and 1 or 2, order .. key
  while from <= to do
    local first, last = from, math.min(to, from + (source.page or PAGE) - 1)
    if source.newestFirst then
      first, last = math.max(from, to - PAGE + 1), to
    end
    local page = redis.call('ZRANGE', key, first, last, unpack(source.omitsScores and {} or { 'WITHSCORES' }))
    for step = 1, #page, width do
      local at = source.newestFirst and #page - step - width + 2 or step
      if source.omitsScores then
        if not visit(page[at], place, false) then return false end
      elseif not visit(page[at], order .. page[at + 1] .. ' ' .. page[at], page[at + 1] / 1000) then
        return false
      end
    end
    if source.newestFirst then
      to = first - 1
    else
      from = last + 1
    end
  end
  return true
end

-- Gives the cursor and the time of a job that a walk has met, or nothing if it has left since.
function walks.locate(id, cursor, time)
  if time ~= false then return string.sub(cursor, -1) == ' ' and cursor .. id or cursor, time end
  local order, key = string.match(cursor, '^(%d+ )(.*)')
  local score = redis.call('ZSCORE', key, id)
  if score then return order .. score .. ' ' .. id, score / 1000 end
end

-- The member before the cursor may be a bundle that goes on past it.
local function walkBundled(source, score, id, visit)
  source.from, source.page = score and math.max(0, ranks.of(source.key, score, id) - 1), PAGE / 10
  return walkSorted(source, nil, nil, function(member, cursor, time)
    local start, ownScore = string.match(cursor, '^(%S+ (%S+) )')
    local isPast = not score or ownScore - score > 0
    for _, each in ipairs(require('core.split')(member)) do
      local isNew = isPast or ownScore == score and ranks.precedes(id, each)
      if isNew and not visit(each, start, time) then return false end
    end
    return true
  end)
end

local function walkUnread(source, _, id, visit)
  local topic, feed = require('topics.topic'), require('topics.feed')
  local after = id and select(2, topic.parseId(id)) > state.feed.read and id or state.feed.cursor
  while true do
    local page =
      redis.call('XRANGE', topic.EVENTS, '(' .. after, '+', 'COUNT', topic.fitting(topic.numberOf(after), PAGE))
    if #page == 0 then return true end
    for _, event in ipairs(page) do
      local gap = state.feed.gaps and require('topics.gaps').find(topic.numberOf(event[1]))
      after = gap and gap.cursor or event[1]
      if gap then break end
      if
        not visit(feed.jobId(after), source.order .. ' 0 ' .. after, state.feed.since / 1000, feed.toRecord(event))
      then
        return false
      end
    end
  end
end

-- One group's part of `grouped`, which has the times.
local function walkGroup(source, score, id, visit)
  return walkSorted(source, score, id, function(member, cursor)
    return visit(member, cursor, (redis.call('ZSCORE', base .. 'grouped', member) or 0) / 1000)
  end)
end

local function walkSources(sources, cursor, visit)
  local order, score, id = string.match(cursor, '^(%d+) (%S+) (.+)')
  order = tonumber(order) or -1
  for _, source in ipairs(sources) do
    local resumes = source.order == order
    if
      source.order >= order
      and not (source.walk or walkSorted)(source, resumes and score or nil, resumes and id or nil, visit)
    then
      return false
    end
  end
  return true
end

-- The jobs of a state that stand in sorted sets, oldest first.
function walks.placed(cursor, visit, query)
  local sources, isWaiting = {}, query.state == 'waiting'
  require('jobs.places').each(function(key, place, order)
    if place.state ~= query.state and not (isWaiting and place.isTimed) then return end
    if query.group and key == base .. 'grouped' then
      sources[#sources + 1] = { order = order, key = base .. 'group:' .. query.group, walk = walkGroup }
      return
    end
    -- No job of a group waits in these.
    if query.group and string.find(key, '^waiting', #base + 1) then return end
    local due = place.isTimed and redis.call('ZCOUNT', key, '-inf', call.now)
    sources[#sources + 1] = {
      order = order,
      key = key,
      walk = key == base .. 'waiting' and walkBundled,
      omitsScores = key ~= base .. 'waiting' and query.reads == 'glances',
      from = not isWaiting and due,
      to = isWaiting and due and due - 1,
    }
  end)
  if isWaiting and state.feed and not (query.group or query.omitsUnread) then
    sources[#sources + 1] = { order = sources[#sources].order + 1, walk = walkUnread }
  end
  return walkSources(sources, cursor, visit)
end

-- Newest first; or with `asOf`, a millisecond, those that were dead by then, oldest first.
function walks.dead(cursor, visit, query)
  local dead = require('jobs.dead')
  local key = query.signature and dead.keyOf(query.signature) or dead.KEY
  local to = query.asOf and redis.call('ZCOUNT', key, '-inf', query.asOf * 1000 + 999) - 1
  return walkSources(
    { { order = 0, key = key, to = to, newestFirst = not to, omitsScores = query.reads == 'glances' } },
    cursor,
    visit
  )
end

-- Jobs that an earlier walk has met.
function walks.picked(_, visit, query)
  for _, pick in ipairs(query.picks) do
    local cursor, time = walks.locate(pick.id, pick.cursor, pick.time)
    if cursor and not visit(pick.id, cursor, time, pick.extra) then return false end
  end
  return true
end

function walks.running(cursor, visit)
  local runs = {}
  for _, claim in ipairs(require('fetch.held').all()) do
    for _, id in ipairs(require('core.split')(claim.ids)) do
      runs[#runs + 1] = string.format('0 %d %s', claim.startedAt, id)
    end
  end
  table.sort(runs)
  for _, run in ipairs(runs) do
    local startedAt, id = string.match(run, '^0 (%d+) (.+)')
    if run > cursor and not visit(id, run, tonumber(startedAt)) then return false end
  end
  return true
end

-- Newest first. The cursor is an entry's position, and how many of its ids, counted from the last, have been seen.
-- `wanted(entry)` picks the entries to look into; for the others, `visit` gets no id.
function walks.history(cursor, visit, wanted)
  local retention, trimmed = require('jobs.retention'), counters.trimmed
  local position, seen = string.match(cursor, '^(%d+) (%d+)')
  local to = redis.call('LLEN', retention.KEY) - 1
  if position then to = math.min(to, position - trimmed) end
  seen = tonumber(seen) or 0
  while to >= 0 do
    local page = redis.call('LRANGE', retention.KEY, math.max(0, to - 19), to)
    for at = #page, 1, -1 do
      local entry, ids = retention.parse(page[at]), {}
      entry.position = to + trimmed
      if wanted(entry) then
        for id in string.gmatch(entry.ids .. ',', '([^,]*),') do
          ids[#ids + 1] = id
        end
      elseif not visit(nil, entry.position .. ' 99999 -') then
        return false
      end
      for count = seen + 1, #ids do
        local id = ids[#ids - count + 1]
        if id ~= '' and not visit(id, entry.position .. ' ' .. count .. ' -', entry.finishedAt, entry) then
          return false
        end
      end
      to, seen = to - 1, 0
    end
  end
  return true
end

return walks
