import { formatNumber, plural } from '../../model/counts.ts'
import { RailError } from '../../model/errors.ts'
import type { Enqueued } from '../../model/sending.ts'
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
  unknown?: { jobs: number; fromLine: number; toLine: number; id: string }
}

function doneCount({ skipped, enqueued, duplicates }: Tally): number {
  return skipped + enqueued + duplicates
}

/** Sends one batch at a time, so that the order holds and a failure has one place. `tally` is true when it throws, too. */
export async function sendJobs(
  batches: AsyncIterable<Entry[]>,
  enqueue: (batch: Entry[]) => Promise<Enqueued[]>,
  tally: Tally,
  { signal, onProgress }: { signal: AbortSignal; onProgress: (done: number, total: number) => void },
): Promise<void> {
  for await (const batch of batches) {
    if (signal.aborted) throw new RailError('INTERRUPTED', 'Interrupted.')
    try {
      count(tally, batch, await enqueue(batch))
    } catch (error) {
      throw error instanceof RailError && error.outcomes ? countFailure(tally, batch, error) : error
    }
    onProgress(doneCount(tally), tally.total)
  }
}

function count(tally: Tally, batch: Entry[], results: Enqueued[]): void {
  for (const { duplicate } of results) tally[duplicate ? 'duplicates' : 'enqueued']++
  tally.lastLine = batch[results.length - 1]?.line ?? tally.lastLine
}

/** Gives the error without its last sentence, which counts within the batch, not the file. */
function countFailure(tally: Tally, batch: Entry[], { code, message, outcomes = [] }: RailError): RailError {
  const stored = outcomes.findIndex(({ status }) => status !== 'enqueued')
  count(tally, batch, outcomes.slice(0, stored) as Enqueued[])
  const end = outcomes.findLastIndex(({ status }) => status === 'unknown')
  const last = outcomes[end]
  if (last?.status === 'unknown')
    tally.unknown = { jobs: end + 1 - stored, fromLine: batch[stored]!.line, toLine: batch[end]!.line, id: last.id }
  return new RailError(code, message.replace(/ \d+ of \d+ items [^.]*\.$/, ''))
}

/** For a file that was not sent to its end: what is stored, and how to go on. */
export function describeShortfall(tally: Tally): string[] {
  const { total, skipped, lastLine, unknown } = tally
  const done = doneCount(tally)
  const unsent = total - done - (unknown?.jobs ?? 0)
  const stored =
    lastLine === undefined
      ? 'none'
      : `jobs ${formatNumber(skipped + 1)} to ${formatNumber(done)} of ${formatNumber(total)}, up to line ${lastLine}`
  if (!unknown)
    return [`Stored: ${stored}.`, `Not stored: the last ${plural(unsent, 'job')}. To go on, add --skip ${done}`]
  return [
    `Stored: ${stored}.`,
    `Unknown: the next ${plural(unknown.jobs, 'job')}, on lines ${unknown.fromLine} to ${unknown.toLine}. The server has all of them or none; the last has the id ${unknown.id}.`,
    `Not stored: the last ${plural(unsent, 'job')}.`,
    `To go on, add --skip ${done + unknown.jobs} if \`ticketrail show\` finds that id. Otherwise add --skip ${done}, which at worst repeats the unknown jobs.`,
  ]
}
