import type { Payload } from '../contenders/contender.ts'
import type { RailQueue } from '../contenders/ticketrail.ts'
import { timed } from '../harness/clock.ts'
import { consume } from '../harness/consume.ts'
import { withQueue } from '../harness/pass.ts'
import { fill } from '../harness/produce.ts'
import { Tally } from '../harness/tally.ts'
import type { Measure } from '../workloads/workload.ts'
import { watchPings } from './operations.ts'

/** The milliseconds that `find` takes, which must give this count. */
export function timeToFind(expected: number, find: () => Promise<number>): Promise<number> {
  return timed(async () => {
    const found = await find()
    if (found !== expected) throw new Error(`Wrong count: found ${found}, not ${expected}.`)
  })
}

/** Asks the dashboard, with a field of every job hidden. */
async function askRedacted<Answer>(
  { rail, definition }: RailQueue,
  what: string,
  query: Record<string, string>,
): Promise<Answer> {
  const board = (await import('ticketrail/dashboard')).dashboard(rail, { authorize: () => true, redact: ['to'] })
  const url = `http://localhost/api/queues/${definition.name}/${what}?${new URLSearchParams(query).toString()}`
  return (await (await board.fetch(new Request(url))).json()) as Answer
}

/** Searches as the dashboard's page does. */
async function searchRedacted(queue: RailQueue, search: string): Promise<number> {
  const query: Record<string, string> = { search }
  for (let found = 0; ;) {
    const { jobs, cursor } = await askRedacted<{ jobs: unknown[]; cursor?: string }>(queue, 'jobs', query)
    found += jobs.length
    if (!cursor) return found
    query.cursor = cursor
  }
}

/**
 * With so many jobs in one state: the milliseconds to search for one's field and for a text that none has, to
 * count them, and to search under `redact` for a word that all have in the hidden field; to count by a field that all
 * have, and under `redact` by a word that all have; and the longest parallel PING meanwhile.
 */
export function searches(count: number, state: 'waiting' | 'dead'): Measure {
  return (stage) =>
    withQueue(stage, {}, async (queue) => {
      const { PermanentError } = await import('ticketrail')
      const { rail, definition } = queue as RailQueue
      await fill(queue, count)
      const tally = new Tally(count)
      const handler = ({ n, to }: Payload): never => {
        tally.mark(n)
        throw new PermanentError(`User ${n} has no mailbox at ${to}`)
      }
      if (state === 'dead') await consume(queue, tally, { handler })

      const search = async (text: string): Promise<number> =>
        (await rail.admin.listJobs(definition, { search: text })).jobs.length
      const times: number[] = []
      const longestPing = await watchPings(stage)(async () =>
        times.push(
          await timeToFind(1, () => search('n:42')),
          await timeToFind(0, () => search('Élodie')),
          await timeToFind(count, async () => (await rail.admin.count(definition, { state })).count),
          await timeToFind(0, () => searchRedacted(queue as RailQueue, 'example')),
          await timeToFind(
            count,
            async () => (await rail.admin.count(definition, { state, search: 'to:asha@example.org' })).count,
          ),
          await timeToFind(
            count,
            async () =>
              (await askRedacted<{ count: number }>(queue as RailQueue, 'count', { state, search: 'lorem' })).count,
          ),
        ),
      )
      await rail.admin.remove(definition, { state })
      return [...times, longestPing]
    })
}
