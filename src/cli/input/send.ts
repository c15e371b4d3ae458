import { hasCode, RailError, toError } from '../../model/errors.ts'
import type { Enqueued } from '../../model/sending.ts'
import { number, plural } from '../terminal/words.ts'
import type { Entry } from './spool.ts'

/** What became of a file's jobs, in its order: the skipped, then the stored, then the unknown, then those not sent. */
export interface Tally {
  total: number
  skipped: number
  enqueued: number
  /** Not added, because another job has the key. */
  duplicates: number
  /** The line of the last job that is enqueued or a duplicate. */
  lastLine?: number
  /** One batch whose answer never came. The server has all of it or none. `id` is that of its last job. */
  unknown?: { jobs: number; fromLine: number; toLine: number; id: string | undefined }
}

export function doneCount({ skipped, enqueued, duplicates }: Tally): number {
  return skipped + enqueued + duplicates
}

/** Sends one batch at a time, so that the order holds and a failure has one place. `tally` is true when it throws, too. */
export async function sendJobs(
  batches: AsyncIterable<Entry[]>,
  enqueue: (data: unknown) => Promise<Enqueued>,
  tally: Tally,
  { signal, onProgress }: { signal: AbortSignal; onProgress: (done: number, total: number) => void },
): Promise<void> {
  for await (const batch of batches) {
    if (signal.aborted) throw new RailError('INTERRUPTED', 'Interrupted.')
    // Calls of one turn share a script call, and each gets its own outcome.
    const results = await Promise.allSettled(batch.map(({ data }) => enqueue(data)))
    for (const [at, result] of results.entries()) {
      const { line } = batch[at]!
      if (result.status === 'rejected') {
        const { reason: last } = results.at(-1) as { reason?: unknown }
        if (hasCode(last, 'OUTCOME_UNKNOWN'))
          tally.unknown = { jobs: batch.length - at, fromLine: line, toLine: batch.at(-1)!.line, id: last.id }
        throw toError(result.reason)
      }
      tally[result.value.duplicate ? 'duplicates' : 'enqueued']++
      tally.lastLine = line
    }
    onProgress(doneCount(tally), tally.total)
  }
}

/** For a file that was not sent to its end: what is stored, and how to go on. */
export function describeShortfall(tally: Tally): string[] {
  const { total, skipped, lastLine, unknown } = tally
  const done = doneCount(tally)
  const unsent = total - done - (unknown?.jobs ?? 0)
  const stored =
    lastLine === undefined
      ? 'none'
      : `jobs ${number(skipped + 1)} to ${number(done)} of ${number(total)}, up to line ${lastLine}`
  if (!unknown)
    return [`Stored: ${stored}.`, `Not stored: the last ${plural(unsent, 'job')}. To go on, add --skip ${done}`]
  return [
    `Stored: ${stored}.`,
    `Unknown: the next ${plural(unknown.jobs, 'job')}, on lines ${unknown.fromLine} to ${unknown.toLine}. The server has all of them or none; the last has the id ${unknown.id}.`,
    `Not stored: the last ${plural(unsent, 'job')}.`,
    `To go on, add --skip ${done + unknown.jobs} if \`ticketrail show\` finds that id. Otherwise add --skip ${done}, which at worst repeats the unknown jobs.`,
  ]
}
