-- What a parent's queue and its children's queue tell each other. They may be in different slots, so a note waits in
-- the hash `notes` until a process has delivered it. It may be delivered twice, and in any order.
--
-- A note is the name of its destination as JSON, and then lines of fields with tabs between. Each line starts with
-- its kind and `<token> <wait's number> <parent's id>`:
--   ended   <id> <outcome> <content>, for each child that has ended
--   close   the parent's queue as JSON, and `early` if the parent has not heard from every child
--   made    how many children a family had when it was closed early

local call = require('core.call')
local queue = require('core.queue')
local state = queue.state
local LINES_IN_A_NOTE = 500
local notes = { KEY = call.base .. 'notes' }
local pending = {}

local function write(destination, lines)
  local texts = { cjson.encode(destination) }
  for at, line in ipairs(lines) do
    texts[at + 1] = table.concat(line, '\t')
  end
  state.notes = (state.notes or 0) + 1
  redis.call('HSET', notes.KEY, require('core.msText') .. '.' .. state.notes, table.concat(texts, '\n'))
  state.hasNotes, queue.hasNews = true, true
end

-- Call it before a write that would leave no trace of the need for a note, should the script then fail.
function notes.flush()
  for destination, lines in pairs(pending) do
    write(destination, lines)
    pending[destination] = nil
  end
end

-- It goes before the other finishers: a job that is in history does not run again, so its parent must have been told.
queue.finishers = queue.finishers or {}
table.insert(queue.finishers, 1, notes.flush)

-- Fields of one kind for one family share a line where they come one after another.
-- `count` is for how many children they stand, by default one.
function notes.add(destination, kind, family, fields, count)
  local lines = pending[destination] or { count = 0 }
  local line = lines[#lines]
  if line and line[1] == kind and line[2] == family then
    line[#line + 1] = fields
  else
    lines[#lines + 1] = { kind, family, fields }
  end
  lines.count = lines.count + (count or 1)
  pending[destination] = lines.count < LINES_IN_A_NOTE and lines or nil
  if not pending[destination] then write(destination, lines) end
end

-- The queues whose notes this one may be waiting for. If no worker serves them, a worker of this one must deliver those.
function notes.relatives()
  local isWaiting = redis.call('EXISTS', call.base .. 'suspended', call.base .. 'families') > 0
  local names = isWaiting and redis.call('SMEMBERS', call.base .. 'relatives')
  return names and #names > 0 and names or nil
end

return notes
