-- What runs write to their jobs' details: logs, progress, and the journal that src/protocol/journal.ts describes.
-- A row counts only if its job is still in the claim that it names. Most rows cost one command, since the worker keeps
-- count of their size and asks for the record to be changed only now and then.

local call = require('core.call')
local DETAILS, TIME = call.base .. 'job:', require('workflows.timePrefix')

local FIRST_ID, COMMA = CONST.TIME_DIGITS + 1, 44
local byte, find = string.byte, string.find

local isWatched

local function storeProgress(id, text)
  redis.call('HSET', DETAILS .. id, 'progress', TIME .. text)
  -- This costs less than reading the queue's `state` for its flag.
  if isWatched == nil then isWatched = redis.call('EXISTS', call.base .. 'watched') == 1 end
  if isWatched then require('watch.updates').progressed(id, text) end
end

-- Whether a stored claim has these ids, one after another. To add commas around either would copy it.
local function has(claim, ids)
  local first, last = find(claim, ids, FIRST_ID, true)
  while first do
    local isWhole = (first == FIRST_ID or byte(claim, first - 1) == COMMA) and (byte(claim, last + 1) or COMMA) == COMMA
    if isWhole then return true end
    first, last = find(claim, ids, first + 1, true)
  end
  return false
end

-- A row's head, taken apart, by its text. `prefix` is what the details have before an entry's own text.
-- changes.lua fills `metadata`.
local heads = {}

local function parseHead(text)
  local token, kind, order, bytes, field = string.match(text, '^(%d+) (%a+) (%d+) (%d*) (.*)')
  heads[text] = {
    token = token,
    kind = kind,
    prefix = order .. '\t' .. TIME,
    bytes = tonumber(bytes),
    field = field,
    metadata = {},
  }
  return heads[text]
end

-- Reads each `detailRows`. Returns the id of every row; the stretches, each with the places of its `first` and `last` in
-- that list; and the ids of the jobs whose records must change.
local function readStretches(args, from, to)
  local ids, stretches, changing, changingList = {}, {}, {}, nil
  while from < to do
    local head, list, first = args[from + FIELD.detailRows.head], args[from + FIELD.detailRows.ids], #ids + 1
    head, from = heads[head] or parseHead(head), from + FIELD.detailRows.COUNT
    if find(list, ',', 1, true) then
      require('core.split')(list, ids)
    else
      ids[first] = list
    end
    local last = #ids
    stretches[#stretches + 1] = { head = head, list = list, first = first, last = last, textsFrom = from }
    if head.bytes and list ~= changingList then
      changingList = list
      for at = first, last do
        changing[#changing + 1] = ids[at]
      end
    end
    from = from + last - first + 1
  end
  return ids, stretches, changing
end

-- Applies each `detailRows` of `args` after `from`, up to `to`.
-- Returns `<token> <id>` for each row that was refused, if any was.
return function(args, from, to, held)
  local ids, stretches, changing = readStretches(args, from, to)
  local changes, claims, lost = #changing > 0 and require('workflows.changes'), {}, nil
  if changes then changes.read(changing) end
  for _, stretch in ipairs(stretches) do
    local head, first, last = stretch.head, stretch.first, stretch.last
    local kind, field, prefix, textsFrom = head.kind, head.field, head.prefix, stretch.textsFrom - first + 1
    local claim = claims[head.token] or redis.call('HGET', held, head.token) or ''
    claims[head.token] = claim
    -- Rows mostly come in the order of their claim, so that one search finds them all.
    local areOwned = has(claim, stretch.list)
    for at = first, last do
      local id, text = ids[at], args[textsFrom + at]
      if (areOwned or has(claim, id)) and not (changes and changes.byId[id] == false) then
        if kind == 'entry' or kind == 'checkpoint' then
          redis.call('HSET', DETAILS .. id, field, prefix .. text)
        elseif kind == 'progress' then
          storeProgress(id, text)
        elseif kind == 'erase' then
          redis.call('HDEL', DETAILS .. id, field)
        end
        if head.bytes then changes.apply(id, head, text) end
      else
        lost = lost or {}
        lost[#lost + 1] = head.token .. ' ' .. id
      end
    end
  end
  if changes then changes.save() end
  if isWatched then require('watch.updates').flush() end
  return lost
end
