-- A group's record in the hash `groups`: four doubles (running, joined, size, and its turn or 0), and then, only for a
-- group that has any, its `rareFields` as MessagePack. Each start and end of a job reads and writes one, and a table
-- of known size is the cheapest to make.

local NUMBERS, LENGTH = '<dddd', 32
local record = {}

local function rareFields(group)
  return {
    hasPriorities = group.hasPriorities,
    -- The id of the job that an ordered group waits for.
    pinned = group.pinned,
    -- As rate.lua, holds.lua and boost.lua have them.
    started = group.started,
    starts = group.starts,
    heldUntil = group.heldUntil,
    heldAt = group.heldAt,
    bands = group.bands,
    -- Whether it is in `groups:resting`, and in `groups:stopped`.
    rests = group.rests,
    isStopped = group.isStopped,
    -- An operator's.
    paused = group.paused,
    override = group.override,
    -- The turn that it keeps while it waits for a shared limit.
    parked = group.parked,
  }
end

-- With no record, the group is new. `filedSize` is the size by which it stands in `groups:sizes`.
function record.unpack(packed)
  if not packed then return { running = 0, joined = 0, size = 0, turn = false } end
  local running, joined, size, turn = struct.unpack(NUMBERS, packed)
  if #packed == LENGTH then
    return { running = running, joined = joined, size = size, turn = turn ~= 0 and turn, filedSize = size }
  end
  local group = cmsgpack.unpack(string.sub(packed, LENGTH + 1))
  group.running, group.joined, group.size, group.turn, group.filedSize = running, joined, size, turn ~= 0 and turn, size
  return group
end

function record.hasRareFields(group)
  return group.hasPriorities
    or group.pinned
    or group.started
    or group.starts
    or group.heldUntil
    or group.bands
    or group.rests
    or group.isStopped
    or group.paused
    or group.override
    or group.parked
end

-- With `isSimple`, the caller knows that the group has no rare fields.
function record.pack(group, isSimple)
  local numbers = struct.pack(NUMBERS, group.running, group.joined, group.size, group.turn or 0)
  if isSimple or not record.hasRareFields(group) then return numbers end
  return numbers .. cmsgpack.pack(rareFields(group))
end

return record
