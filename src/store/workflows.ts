// The verbs for messages and children.

import { setTimeout as sleep } from 'node:timers/promises'
import { hasCode } from '../model/errors.ts'
import { newId } from '../model/ids.ts'
import type { Outgoing } from '../model/prepare.ts'
import type { JobSettings } from '../model/sending.ts'
import { newJob } from '../protocol/calls/producing.ts'
import { type ChildGroup, endingsPage, type Overrun } from '../protocol/calls/workflows.ts'
import { type ChildBatch, type ChildRange, childSuffix } from '../protocol/journal.ts'
import { enqueuesInBatch } from '../protocol/metadata.ts'
import { isSmall } from './enqueuing.ts'
import * as scripts from './generated/scripts.ts'
import { changeJobs, finishRepair } from './repairing.ts'
import type { Store } from './store.ts'

/** One relay makes this many passes at most. On a busy queue it would otherwise never end. */
const MAX_PASSES = 50
/** Where children keep ending, a relay waits this long between passes, so that more of their notes share its calls. */
const GATHER_MS = 4

export function sendMessage(
  store: Store,
  queue: string,
  [by, value]: ['id' | 'key', string],
  message: { name: string; key: string | undefined; isUnparsed: boolean; data: string },
): Promise<'' | 'sent' | 'full' | 'unread'> {
  return changeJobs(store, queue, (base) => store.run(scripts.sendMessage, base, { by, value, ...message }))
}

export function wakeJob(store: Store, queue: string, overrun: Overrun): Promise<boolean> {
  return changeJobs(store, queue, (base) => store.run(scripts.wake, base, overrun))
}

/** Appends the children's rows, and says whether they can be stored as a batch. */
function writeChildren(rest: string[], children: Outgoing<JobSettings>[]): boolean {
  let plain = true
  // Children with no options of their own share one object.
  let last: { settings: JobSettings | undefined; json: string } = { settings: undefined, json: '' }
  for (const { id, settings, data } of children) {
    if (settings !== last.settings) {
      last = { settings, json: JSON.stringify(settings) }
      plain &&= enqueuesInBatch(settings!)
    }
    plain &&= isSmall(data)
    newJob.write(rest, { id, text: `${last.json}\t${data}` })
  }
  return plain
}

/** For each batch, the place in its list from which to go on, or nothing if the server takes none of it now. */
export async function addChildren(
  store: Store,
  queue: string,
  batches: readonly ChildBatch[],
): Promise<{ next: (number | undefined)[]; isNew: boolean }> {
  const rest: string[] = []
  // Jobs that are stored together must have rising ids.
  const sorted = batches.toSorted((a, b) => (a.token < b.token ? -1 : Number(a.token > b.token)))
  const groups = sorted.map(
    ({ queue: { policy }, token, home, from, to, validUntil, children, formerIds }): ChildGroup => {
      const plain = writeChildren(rest, children) && !formerIds
      return {
        token,
        queue: home,
        from,
        to,
        validUntil,
        count: children.length,
        plain,
        version: policy.version,
        formerIds,
      }
    },
  )
  try {
    const options = { rest, confirm: true, patient: true }
    const { next, isNew } = await store.run(scripts.addChildren, store.keys.queue(queue), { groups }, options)
    const places = new Map(sorted.map((batch, at) => [batch, next[at]! < 0 ? undefined : next[at]]))
    return { next: batches.map((batch) => places.get(batch)), isNew }
  } catch (error) {
    if (!hasCode(error, 'SERVER_FULL')) throw error
    return { next: [], isNew: false }
  }
}

/** How the children ended, or `''` where the job has not heard. It may answer only the first of the ranges. */
export async function readEndings(store: Store, base: string, ranges: readonly ChildRange[]): Promise<string[][]> {
  const rest: string[] = []
  let [last, fields]: [ChildRange | undefined, string] = [undefined, '']
  for (const range of ranges) {
    const { id, wait, from, count } = range
    if (wait !== last?.wait || from !== last.from || count !== last.count)
      fields = Array.from({ length: count }, (_, at) => `${wait}:${childSuffix(from + at)}`).join()
    endingsPage.write(rest, { id, fields })
    last = range
  }
  return (await store.run(scripts.readEndings, base, {}, { rest, patient: true })).map((page) => page.split('\n'))
}

/** How many waits of any parents have children in this queue. */
export function countFamilies(store: Store, queue: string): Promise<number> {
  const key = `${store.keys.queue(queue)}families`
  return store.read(key, 'hlen', [key])
}

/** Delivers the notes of some queues, and then those that they give rise to, as when a cancellation goes down a tree. */
class NoteRelay {
  readonly #store: Store
  readonly #relayer = newId()
  /** The queues that may have notes, each with the ids of those that have been delivered. */
  readonly #sources: Map<string, string[]>
  /** Destinations that have failed. Their notes wait for the next relay, and hold up no others. */
  readonly #failures = new Map<string, unknown>()
  /** Whether a queue has had several new notes since its last were read. */
  #isBusy = false

  constructor(store: Store, queues: readonly string[]) {
    this.#store = store
    this.#sources = new Map(queues.map((queue) => [queue, []]))
  }

  async run(): Promise<void> {
    for (let pass = 1; this.#sources.size > 0; pass++) {
      if (this.#isBusy) await sleep(GATHER_MS)
      this.#isBusy = false
      const sources = [...this.#sources]
      this.#sources.clear()
      const isLast = pass >= MAX_PASSES || this.#failures.size > 0
      await Promise.all(sources.map(([queue, delivered]) => this.#pass(queue, delivered, isLast)))
    }
    for (const error of this.#failures.values()) throw error
  }

  async #pass(queue: string, rest: string[], isLast: boolean): Promise<void> {
    const store = this.#store
    // A note is read only once a failover cannot undo the ending that it tells of.
    const options = { rest, confirm: true, patient: true }
    const notes = await store.run(
      scripts.takeNotes,
      store.keys.queue(queue),
      { relayer: this.#relayer, isLast },
      options,
    )
    this.#isBusy ||= rest.length > 0 && notes.length > 1
    const byDestination = new Map<string, { ids: string[]; texts: string[] }>()
    for (const [id, note] of notes) {
      const lineEnd = note.indexOf('\n')
      const destination = JSON.parse(note.slice(0, lineEnd)) as string
      if (!byDestination.has(destination)) byDestination.set(destination, { ids: [], texts: [] })
      byDestination.get(destination)!.ids.push(id)
      byDestination.get(destination)!.texts.push(note.slice(lineEnd + 1))
    }
    await Promise.all(
      Array.from(byDestination, async ([destination, { ids, texts }]) => {
        const isDelivered = await this.#deliver(destination, texts)
        this.#visit(queue, isDelivered ? ids : [])
      }),
    )
  }

  async #deliver(destination: string, rest: string[]): Promise<boolean> {
    const store = this.#store
    try {
      for (;;) {
        const options = { rest, confirm: true, patient: true }
        const { isUnfinished, hasNotes } = await store.run(
          scripts.deliverNotes,
          store.keys.queue(destination),
          {},
          options,
        )
        if (hasNotes) this.#visit(destination, [])
        if (!isUnfinished) return true
        await finishRepair(store, store.keys.queue(destination))
      }
    } catch (error) {
      this.#failures.set(destination, error)
      return false
    }
  }

  #visit(queue: string, delivered: string[]): void {
    this.#sources.set(queue, [...(this.#sources.get(queue) ?? []), ...delivered])
  }
}

export function relayNotes(store: Store, queues: readonly string[]): Promise<void> {
  return new NoteRelay(store, queues).run()
}

/** For a caller whose own change has succeeded. If this fails, a worker of either queue delivers the notes later. */
export function tryRelayNotes(store: Store, queue: string): Promise<void> {
  return relayNotes(store, [queue]).catch(() => {})
}
