// The findings that follow straight from a queue's counts.

import { formatNumber, plural } from '../../model/counts.ts'
import { formatDuration } from '../../model/duration.ts'
import { errorText } from '../../model/error-text.ts'
import type { Store } from '../../store/store.ts'
import { countFamilies } from '../../store/workflows.ts'
import { readDeadGroups } from '../dead-groups.ts'
import { countUnfinished, type QueueStats } from '../stats.ts'
import { quoted } from './quoted.ts'

export function stranded(stats: QueueStats): string | undefined {
  if (stats.stranded === 0) return undefined
  const remedy =
    stats.workers > 0
      ? 'Another worker will take over within seconds; find out why that one died.'
      : 'Start a worker, which will take over with no attempt spent.'
  return `A worker died while it was running ${plural(stats.stranded, 'job')}. ${remedy}`
}

function tooNew({ count, version }: NonNullable<QueueStats['tooNew']>, hasPaused: boolean): string {
  return (
    `No worker can run ${plural(count, 'job')} of up to version ${version}, since those at work have older definitions. ` +
    `${hasPaused ? 'Resume or deploy' : 'Deploy'} a worker that has the newer one, or remove those jobs.`
  )
}

/** A queue with nothing due and no parent waiting for it needs no worker, and nor does one that is paused. */
export async function noWorker(stats: QueueStats, store: Store): Promise<string | undefined> {
  if (stats.paused) return undefined
  if (stats.workers > stats.pausedWorkers) return stats.tooNew && tooNew(stats.tooNew, stats.pausedWorkers > 0)
  const due = stats.waiting + stats.stranded
  const families = countUnfinished(stats) > stats.running ? await countFamilies(store, stats.name) : 0
  const needs = [
    due > 0 && `${plural(due, 'job')} to run`,
    stats.overdueTickMs > 0 && `a schedule that is ${formatDuration(stats.overdueTickMs)} overdue`,
    families > 0 && `children that hold up ${plural(families, 'workflow wait')}`,
  ].filter(Boolean)
  if (needs.length === 0) return undefined
  if (stats.workers > 0)
    return `Every worker of this queue is paused, and it has ${needs.join(' and ')}. Call worker.resume(), or start another worker.`
  return `No worker serves this queue, which has ${needs.join(' and ')}. Start a worker that has its handler.`
}

export function blockedSchedule({ blockedSchedule: blocked, at, policy }: QueueStats): string | undefined {
  const ms = blocked ? at.getTime() - blocked.since.getTime() : 0
  if (!blocked || ms <= policy.alertAfter) return undefined
  return (
    `The schedule ${quoted(blocked.name)} has made no job for ${formatDuration(ms)}, since its job ${blocked.jobId} ` +
    `is waiting to go on. Let that job end or cancel it, or give the schedule overlap: 'allow'.`
  )
}

export async function deadLetters({ name, dead }: QueueStats, store: Store): Promise<string | undefined> {
  if (dead === 0) return undefined
  const [commonest] = await readDeadGroups(store, name, 1)
  const error = commonest?.example.error
  const share = commonest && commonest.count < dead ? `, ${formatNumber(commonest.count)} of them` : ','
  const cause = error ? `${share} with ${quoted(errorText(error))}` : ''
  return `${plural(dead, 'job')} died${cause}. Fix the cause and retry the dead jobs, or remove them.`
}

export function unaccounted(stats: QueueStats): string | undefined {
  if (stats.unaccounted === 0) return undefined
  return (
    `The counters and the stored data differ by ${plural(stats.unaccounted, 'job')}, so keys were deleted or changed ` +
    'from outside, or a script failed. A worker puts back each job that still has its record. If the difference stays, ' +
    'find out what did it, and reconcile the queue (admin.reconcile, or ticketrail reconcile) to write off the rest.'
  )
}
