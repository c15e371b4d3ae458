#!lua
-- Gives a message to an unfinished job: suspended -> waiting, if the job is waiting for it. A key that has two jobs
-- names the one that has begun. The script is refused whole when the server is out of memory.

return require('jobs.change')(ARG.ticket, function()
  local jobs = require('jobs.targets')(ARG.by, ARG.value)
  local job = jobs[2] and not jobs[2].metadata.state and jobs[2] or jobs[1]
  local hasFeed = require('core.queue').state.feed and ARG.by == 'id'
  if not job and hasFeed and require('topics.feed').unreadEventOf(ARG.value) then return 'unread' end
  if not job or job.metadata.state then return '' end
  if not require('jobs.places').find(job) then
    if not require('fetch.held').find(job.id) then return '' end
    -- Its worker may complete it with a batch, unaware that it now has details for history to delete.
    if not job.metadata.noteBytes then require('core.queue').state.hasUnseenDetails = true end
  end
  return require('workflows.messages').add(job, ARG.name, ARG.key, ARG.isUnparsed, ARG.data) and 'sent' or 'full'
end)
