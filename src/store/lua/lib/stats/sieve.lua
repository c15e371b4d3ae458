-- Leaves out the jobs that cannot match a search, so that few have to travel. The caller tests the rest exactly.

local errorTexts, searched = require('jobs.errorTexts'), require('stats.searched')
local byte, find, lower = string.byte, string.find, string.lower
local WORD_BYTES, RICH = 100, string.byte('!')
-- A typed array is shown as numbers, and stored as base64.
local ARRAY_BUFFER = '"arraybuffer"'
local NAME_ENDINGS = { ':', ' :', '\\', '  ' }

-- `string.lower` knows only ASCII, so a word with other letters becomes a pattern that has both cases of each byte.
local function finderOf(word)
  if word.lower == word.upper then return { text = word.lower, isPlain = true } end
  local classes = {}
  for at = 1, math.min(#word.lower, WORD_BYTES) do
    classes[at] = '[' .. string.sub(word.lower, at, at) .. string.sub(word.upper, at, at) .. ']'
  end
  return { text = table.concat(classes), isPlain = false }
end

-- In data that is more than JSON, a number after a field's name only points to the value.
local function hasValue(text, value, from, isRich)
  local first, last = find(text, value, from, true)
  while first do
    local isWhole = find(text, '^[\t":,[]', first - 1) and not find(text, '^[^",}%]]', last + 1)
    if isWhole and not (isRich and string.sub(text, first - 2, first - 1) == '":') then return true end
    first, last = find(text, value, first + 1, true)
  end
  return false
end

local function hasAny(text, parts)
  for at = 1, #parts do
    if find(text, parts[at], 1, true) then return true end
  end
  return false
end

-- The first two bytes of the letters, which many share.
local function startsOf(letters)
  local starts, seen = {}, {}
  for _, letter in ipairs(letters) do
    local start = string.sub(letter, 1, 2)
    if not seen[start] then
      seen[start], starts[#starts + 1] = true, start
    end
  end
  return starts
end

-- Returns a test of whether a text, in lower case, may have the field. Its data starts at `dataAt`.
local function fieldTestOf(field)
  local signs = startsOf(field.oddLetters)
  -- The name may stand before a colon inside a text. White space of any length or kind may come between.
  for _, ending in ipairs(NAME_ENDINGS) do
    signs[#signs + 1] = field.name .. ending
  end
  return function(text, dataAt)
    local isRich = byte(text, dataAt) == RICH
    return hasValue(text, field.value, math.max(2, dataAt), isRich)
      or hasAny(text, signs)
      or isRich and find(text, ARRAY_BUFFER, 1, true) ~= nil
  end
end

-- Returns a test of whether a text, in lower case, may have the word.
local function wordTestOf(word)
  local finder, oddStarts = finderOf(word), startsOf(word.oddLetters)
  local pattern, isPlain = finder.text, finder.isPlain
  return function(text, from)
    return find(text, pattern, from, isPlain) or hasAny(text, oddStarts)
  end
end

-- Returns the test for one sieve, which takes what `searched.read` does. It gives `spend` the bytes that it reads.
return function(sieve, spend)
  local words, field, lastError, lastLowered = {}, sieve.field, '', ''
  local mayHaveField = field and fieldTestOf(field)
  -- An error's name ends a string, and is shown before a colon.
  local nameAtEnd = field and field.name .. '"[^:]'
  for at, word in ipairs(sieve.words) do
    words[at] = { test = wordTestOf(word), mayBeAdded = word.mayBeAdded }
  end

  -- The job's other texts, in lower case. Neighbours often share an error.
  local function readRest(id, record, known)
    local data, digest, _, run = searched.read(id, record, known)
    local error = digest and errorTexts.read(digest) or ''
    if error ~= lastError then
      lastError, lastLowered = error, lower(error)
      spend(#error)
    end
    if not (data or run) then return lastLowered end
    local text = lower((data or '') .. (run or ''))
    spend(#text)
    return text .. lastLowered
  end

  return function(id, record, digest)
    if sieve.id and find(id, sieve.id, 1, true) then return true end
    local text, rest = lower(record), nil
    for at = 1, #words do
      local word = words[at]
      if not word.test(text, CONST.STAMP_DIGITS + 1) then
        rest = rest or readRest(id, record, digest)
        if not word.test(rest, 1) then
          local isRich = find(text, '\t!', 1, true) or byte(rest) == RICH
          if not (isRich and (word.mayBeAdded or find(text .. rest, ARRAY_BUFFER, 1, true))) then return false end
        end
      end
    end
    if not field or mayHaveField(text, find(text, '\t', 1, true) + 1) then return true end
    rest = rest or readRest(id, record, digest)
    return mayHaveField(rest, 1) or find(rest, nameAtEnd) ~= nil
  end
end
