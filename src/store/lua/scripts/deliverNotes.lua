#!lua flags=allow-oom
-- Applies another queue's notes (lib/workflows/notes.lua). A parent whose children have ended: suspended -> waiting.
-- The children of a family that is closed early: delayed, waiting, suspended or running -> cancelled.

local queue = require('core.queue')
local find = string.find
local CLOSED_TOGETHER = 500
local budget, whole = 500, {}

-- A queue that has been deleted has no parent to wake and no child to cancel. But it may instead never have been used, and
-- a parent that closes a family early must hear that no child was made.
local isGone = queue.isNew and redis.call('EXISTS', require('core.call').base .. 'jobs') == 0
if isGone and not find(table.concat(ARGV, '\n') .. '\n', '\tearly\n', 1, true) then
  return { [FIELD.notesDelivered.isUnfinished] = false, [FIELD.notesDelivered.hasNotes] = false }
end
queue.beginChange()

local function closeWhole()
  if #whole > 0 then require('workflows.children').closeWhole(whole) end
  whole = {}
end

local function apply(kind, family, token, wait, id, text)
  if kind ~= 'close' then return require('workflows.families').hear(kind, token, wait, id, text) end
  local home = string.match(text, '^\t(.*)\tearly$')
  if not home then
    whole[#whole + 1] = token
    if #whole == CLOSED_TOGETHER then closeWhole() end
  elseif queue.state.repair then
    -- A child that has lost its place could not be cancelled, and would run once the repair had put it back.
    budget = 0
  elseif budget > 0 then
    budget = require('workflows.children').closeEarly(token, family, cjson.decode(home), budget)
  end
end

for at = ARG.COUNT + 1, #ARGV do
  local note, from = ARGV[at], 1
  while from <= #note do
    local _, headEnd, kind, family, token, wait, id = find(note, '^(%a+)\t((%S+) (%d+) ([^\t]+))', from)
    local lineEnd = find(note, '\n', headEnd, true) or #note + 1
    apply(kind, family, token, wait, id, string.sub(note, headEnd + 1, lineEnd - 1))
    from = lineEnd + 1
  end
end
closeWhole()
-- Each closed family leaves a receipt, and a busy queue makes more of them than its sweeps delete.
if queue.state.hasChildren then require('core.receipts').prune() end
queue.save()
return {
  [FIELD.notesDelivered.isUnfinished] = budget == 0,
  [FIELD.notesDelivered.hasNotes] = queue.state.hasNotes or false,
}
