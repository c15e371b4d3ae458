-- Gathers the jobs that end one by one in a script into as few history entries as will describe them.

local archive, batches = {}, {}

function archive.flush()
  for _, batch in ipairs(batches) do
    require('jobs.history')(
      batch.outcome,
      batch.detailLevel,
      batch.startedAt,
      #batch,
      batch.bytes,
      table.concat(batch, ','),
      batch.worker
    )
  end
  if #batches > 0 then require('jobs.retention').trim() end
  batches = {}
end

require('core.beforeSave')(archive.flush)
-- A repair would run a completed job again if history lacked it. It must do so if the job's parent cannot be told.
require('core.call').onFailure = function()
  require('workflows.notes').flush()
  archive.flush()
end

function archive.add(job, outcome, ending)
  local batch, startedAt, worker = batches[#batches], ending.startedAt or 0, ending.worker or ''
  local detailLevel = job.metadata.families and CONST.WITH_CHILDREN
    or job.metadata.noteBytes and CONST.WITH_DETAILS
    or CONST.NO_DETAILS
  if
    not (
      batch
      and batch.outcome == outcome
      and batch.startedAt == startedAt
      and batch.detailLevel == detailLevel
      and batch.worker == worker
    )
  then
    batch = { outcome = outcome, detailLevel = detailLevel, startedAt = startedAt, worker = worker, bytes = 0 }
    batches[#batches + 1] = batch
  end
  batch[#batch + 1] = job.id
  batch.bytes = batch.bytes + #job.data + (job.metadata.noteBytes or 0)
end

return archive
