// How a batch reaches a queue or a topic. Each is declared before its first batch, and again if it turns out to be new.

import type { Topic } from '../model/definitions.ts'
import { RailError, show } from '../model/errors.ts'
import type { Policy } from '../model/policy.ts'
import type { EventSettings, JobSettings } from '../model/sending.ts'
import { declareQueue, enlist, readPolicy } from '../redis/catalogue.ts'
import type { CallOptions } from '../redis/connection.ts'
import { addEvents, addJobs, type Relay } from '../redis/producing.ts'
import type { Store } from '../redis/store.ts'
import type { Destination } from './batcher.ts'

type Declared = <Answer extends { isNew?: boolean }>(
  write: (options: CallOptions) => Promise<Answer>,
  deadline: number,
) => Promise<Answer>

/** Wraps a write with the declaration that monitoring needs. */
function declaring(declare: (options: CallOptions) => Promise<void>): Declared {
  let isDeclared = false
  const waiting = new Set<() => void>()
  // The first answer lets all the waiting writes go, in order. If each waited for its own, a later one would overtake.
  const untilDeclared = (deadline: number): Promise<void> =>
    new Promise((resolve, reject) => {
      waiting.add(resolve)
      declare({ deadline }).then(
        () => {
          isDeclared = true
          for (const proceed of waiting) proceed()
          waiting.clear()
        },
        (error: Error) => {
          waiting.delete(resolve)
          reject(error)
        },
      )
    })
  return async (write, deadline) => {
    const wasDeclared = isDeclared
    if (!wasDeclared) await untilDeclared(deadline)
    const answer = await write({ deadline })
    // Its data has been deleted since. The write has succeeded, whatever becomes of this.
    if (answer.isNew && wasDeclared) await declare({ deadline }).catch(() => (isDeclared = false))
    return answer
  }
}

export type QueueDestination = (
  ...args: [...Parameters<Destination<JobSettings>>, relay?: Relay]
) => ReturnType<Destination<JobSettings>>

/** Without a `policy`, the queue's stored one applies. */
export function queueDestination(store: Store, name: string, policy: Policy | undefined): QueueDestination {
  const base = store.keys.queue(name)
  const declared = declaring((options) => declareQueue(store, name, policy, options))
  return async (batch, deadline, relay) => {
    // A reply is never refused: its job has already run.
    const { maxWaiting } = policy ?? (relay ? {} : await readPolicy(store, name))
    const { duplicates, full, stale } = await declared(
      (options) => addJobs(store, base, batch, { maxWaiting, relay }, options),
      deadline,
    )
    if (stale)
      throw new RailError(
        'NOT_SENT',
        'These jobs were read too long ago to be relayed safely. They will be read again.',
      )
    if (!duplicates && !full) return batch.map(({ id }) => ({ id, duplicate: false }))
    const refused = new Set(full)
    const message = `The queue ${show(name)} has ${maxWaiting} jobs waiting, which is its maxWaiting. Try again later, or add workers.`
    const error = full && new RailError('QUEUE_FULL', message)
    return batch.map(({ id }) =>
      refused.has(id) ? error! : { id: duplicates?.[id] ?? id, duplicate: duplicates?.[id] !== undefined },
    )
  }
}

export function topicDestination(store: Store, { name, keep }: Topic): Destination<EventSettings> {
  const base = store.keys.topic(name)
  const declared = declaring((options) => enlist(store, 'topics', name, options))
  return async (batch, deadline) => {
    const { ms, first, duplicates } = await declared(
      (options) => addEvents(store, base, batch, keep, options),
      deadline,
    )
    let number = first
    return batch.map((_, at) => {
      const earlier = duplicates?.[at]
      return earlier ? { id: earlier, duplicate: true } : { id: `${ms}-${number++}`, duplicate: false }
    })
  }
}
