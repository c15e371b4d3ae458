-- Tells whoever waits for a job how it ended, as `<id><tab><outcome><tab><result, or error as JSON>`.
-- A caller of `request` gets it by message, and can fetch it from `answers` if that is lost.
-- A `replyTo` queue may be in another slot, so its message waits in `outbox` for a worker to relay it.

local call = require('call')
local queue = require('queue')
local receipts = require('receipts')
local notify = require('notify')
local LARGEST_MESSAGE = 16384
local replies, byChannel = {}, {}

queue.beforeSave(function()
  for channel, lines in pairs(byChannel) do notify.send(channel, 'reply\t' .. table.concat(lines, '\n')) end
end)

local function deliver(waiter, reply, untilMs)
  receipts.keep(waiter, math.max(untilMs or 0, call.ms + receipts.LIFE), reply)
  local channel = notify.channel(waiter)
  byChannel[channel] = byChannel[channel] or {}
  table.insert(byChannel[channel], waiter .. '\t' .. (#reply <= LARGEST_MESSAGE and reply or ''))
end

function replies.send(job, outcome, ending)
  local traits, error = job.traits, ending.resultError or ending.error
  local reply = job.id .. '\t' .. (ending.resultError and 'unstorable' or outcome) .. '\t' .. (error and cjson.encode(error) or ending.result or '')
  for waiter, untilMs in pairs(traits.waiters or {}) do deliver(waiter, reply, untilMs) end
  if traits.replyTo then
    redis.call('HSET', call.base .. 'outbox', job.id .. '.' .. (traits.runs or 0) .. '.' .. outcome, traits.replyTo .. '\t' .. reply)
    queue.state.hasOutbox, queue.hasNews = true, true
  end
end

-- Answers a request whose key is held by a job that has already ended. `job` is false if history no longer has it.
function replies.repeatTo(waiter, id, job)
  local outcome, content = job and job.traits.state or 'forgotten', nil
  if job and not job.traits.state then
    local notes = require('notes')
    local resultError = notes.read(job, 'resultError')
    content = resultError or notes.read(job, 'result')
    -- A job that somebody waited for has no result only if its handler gave none.
    if content or job.traits.waiters or job.traits.replyTo then outcome = resultError and 'unstorable' or 'completed' end
  end
  deliver(waiter, id .. '\t' .. outcome .. '\t' .. (content or ''))
end

return replies
