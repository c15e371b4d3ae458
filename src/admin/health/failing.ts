// Whether a queue is failing. Its latest failures are replayed through a score that turns the finding on at one level
// and off at another, so that an error rate near the threshold does not make it flicker.

import { plural } from '../../model/counts.ts'
import { formatDuration, MINUTE, SECOND } from '../../model/duration.ts'
import { failureKind } from '../../model/error-kind.ts'
import { readFailures } from '../../store/operating.ts'
import type { Store } from '../../store/store.ts'
import { countUnfinished, type QueueStats } from '../stats.ts'
import { quoted } from './quoted.ts'

type Failure = Awaited<ReturnType<typeof readFailures>>[number]

/** A completion takes 1 off the score, so it rises while more than one attempt in five fails. */
const FAILURE_SCORE = 4
const FAILURES_TO_START = 5
const QUIET = 5 * MINUTE

/** Whether a spell with no failure shows that the trouble has passed, however bad it was. */
function isClean(completions: number, ms: number): boolean {
  return (completions >= 20 && ms >= 2 * SECOND) || (completions > 0 && ms >= QUIET)
}

/** The failures of the trouble that is going on, if any is. Both lists are oldest first. */
export function ongoingFailures(failures: Failure[], now: Pick<Failure, 'at' | 'completedBefore'>): Failure[] {
  let score = 0
  let start = 0
  let isFailing = false
  failures.forEach((failure, index) => {
    score += FAILURE_SCORE
    isFailing ||= score >= FAILURES_TO_START * FAILURE_SCORE
    const next = failures[index + 1] ?? now
    const completions = Math.max(0, next.completedBefore - failure.completedBefore)
    score -= completions
    if (score <= 0 || isClean(completions, next.at - failure.at)) [score, start, isFailing] = [0, index + 1, false]
  })
  return isFailing ? failures.slice(start) : []
}

function commonest(failures: Failure[]): { error: string; count: number } {
  const kinds = new Map<string, { error: string; count: number }>()
  for (const { error } of failures) {
    const kind = failureKind(error)
    kinds.set(kind, { error, count: (kinds.get(kind)?.count ?? 0) + 1 })
  }
  return [...kinds.values()].reduce((most, kind) => (kind.count > most.count ? kind : most))
}

export async function failing(stats: QueueStats, store: Store): Promise<string | undefined> {
  if (stats.totals.failedAttempts < FAILURES_TO_START) return undefined
  const now = { at: stats.at.getTime(), completedBefore: stats.totals.completed }
  const failures = ongoingFailures((await readFailures(store, stats.name)).reverse(), now)
  const [first, last] = [failures[0], failures.at(-1)]
  if (!first || !last) return undefined

  const completionsSince = (failure: Failure): number => Math.max(0, now.completedBefore - failure.completedBefore)
  const quietMs = Math.max(0, now.at - last.at)
  // With no job left that could have failed, there may be no more attempts to wait for.
  const isSettled = countUnfinished(stats) + stats.dead === 0
  if (isSettled && (completionsSince(last) >= FAILURES_TO_START || quietMs >= QUIET)) return undefined

  const { error, count } = commonest(failures)
  return (
    `${failures.length} of the last ${plural(failures.length + completionsSince(first), 'attempt')} failed, the latest ` +
    `${formatDuration(quietMs)} ago. The commonest error (${plural(count, 'time')}) is ${quoted(error)}. ` +
    'Fix it or roll back; pause the queue meanwhile to save the jobs their attempts.'
  )
}
