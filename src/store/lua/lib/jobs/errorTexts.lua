-- The texts of errors, stored once for all the jobs that have them, since an outage gives thousands the same error.
-- The hash `errors` has <digest> -> the text, and `<digest>+` -> how many users it has beyond the first.
-- A job's detail `errors` lists the digests that it uses.

local KEY, DIGITS = require('core.call').base .. 'errors', CONST.DIGEST_DIGITS
local TOGETHER = 1000
local errorTexts, known = {}, {}

function errorTexts.digest(text)
  return string.sub(redis.sha1hex(text), 1, DIGITS)
end

-- Adds a user. Returns whether the text had to be stored.
function errorTexts.acquire(digest, text)
  if redis.call('HSETNX', KEY, digest, text) == 1 then return true end
  redis.call('HINCRBY', KEY, digest .. '+', 1)
  return false
end

-- Takes a user from each digest of a list. Call it after the list has been deleted, so that a failure only leaks.
function errorTexts.release(digests)
  for at = 1, #digests, DIGITS do
    local digest = string.sub(digests, at, at + DIGITS - 1)
    local others = redis.call('HINCRBY', KEY, digest .. '+', -1)
    if others <= 0 then redis.call('HDEL', KEY, digest .. '+') end
    if others < 0 then redis.call('HDEL', KEY, digest) end
  end
end

-- Reads these texts together, for `read` to give. Returns the bytes of those that were not at hand.
function errorTexts.load(digests)
  local missing, bytes = {}, 0
  for at = 1, #digests do
    if known[digests[at]] == nil then
      known[digests[at]], missing[#missing + 1] = false, digests[at]
    end
  end
  for from = 0, #missing - 1, TOGETHER do
    local texts = redis.call('HMGET', KEY, unpack(missing, from + 1, math.min(#missing, from + TOGETHER)))
    for at = 1, #texts do
      known[missing[from + at]], bytes = texts[at], bytes + #(texts[at] or '')
    end
  end
  return bytes
end

-- Gives `false` for a text that has been deleted from outside.
function errorTexts.read(digest)
  known[digest] = known[digest] or redis.call('HGET', KEY, digest)
  return known[digest]
end

-- Deletes jobs' details, and the texts that only they use.
function errorTexts.deleteUsers(keys)
  local used = {}
  for at = 1, redis.call('EXISTS', KEY) == 1 and #keys or 0 do
    used[#used + 1] = redis.call('HGET', keys[at], 'errors') or nil
  end
  redis.call('UNLINK', unpack(keys))
  errorTexts.release(table.concat(used))
end

return errorTexts
