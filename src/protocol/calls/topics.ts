// The calls on topics, subscriptions and inboxes.

import type { EventSettings } from '../../model/sending.ts'
import { asIs, call, flag, json, layout, number, oneOf, optional, text } from '../layout.ts'

export interface Publication {
  ms: number
  /** The events that were added are numbered from here. */
  first: number
  isNew: boolean
  /** By index in the batch: the id of the earlier event that has the key. */
  duplicates?: Record<number, string>
}

export const newEvent = layout({ settings: optional(json<EventSettings>()), data: text })

/** An event's entry in its stream, where each value follows its name. */
export const storedEvent = layout({ dataName: text, data: text, traceName: optional(text), trace: optional(text) })

/** Rest: each `newEvent`. */
export const publish = call({ once: true, args: { keepEvents: number, keepMs: number }, reply: json<Publication>() })

/** `'rewind'` moves a cursor only back, and `'advance'` only forward. */
export type Move = 'seek' | 'rewind' | 'advance'

export const subscription = call({
  once: true,
  args: {
    action: oneOf<'create' | 'revive' | Move | 'end'>(),
    /** `'start'`, `'now'` or milliseconds. */
    from: text,
    /** The most events to read again, if the cursor goes back. */
    limit: optional(number),
  },
  /** By how many events the cursor moved forward. Missing if the subscription did not exist. */
  reply: optional(number),
})

export const eventCounts = layout({ read: number, unread: number, asOf: number })

/** Its reply is missing if there is no such subscription. */
export const countEvents = call({ args: { from: text, asOf: optional(number) }, reply: optional(eventCounts) })

/** Its reply says whether there is more to trim. */
export const trimTopic = call({ reply: flag })

export const topicSummary = layout({
  length: number,
  published: number,
  /** The oldest event's time, or 0. */
  oldestAt: number,
  /** As they stand in keys. */
  subscriptions: asIs<string[]>(),
})

export const topicInfo = call({ reply: topicSummary })

export const rejection = layout({ index: number, reason: text })

/** A rejected item's entry in its stream, where each value follows its name. */
export const storedRejection = layout({
  reasonName: text,
  reason: asIs<Buffer>(),
  itemName: text,
  item: asIs<Buffer>(),
})

export const inboxBatch = layout({
  /** The server's time. */
  now: number,
  /** Empty if another process is at work on the batch. */
  token: text,
  items: asIs<Buffer[]>(),
})

/** Rest: each `rejection` of the finished batch. */
export const inbox = call({
  args: { list: text, caller: text, wantsBatch: flag, finishedToken: optional(text) },
  /** Missing if the inbox is empty. */
  reply: optional(inboxBatch),
})

export const inboxSummary = layout({
  waiting: number,
  rejected: number,
  /** The processes that have asked for items lately. */
  readers: number,
  /** The type of the list's key. */
  type: text,
})

export const inboxInfo = call({ args: { list: text }, reply: inboxSummary })

export const rejectedCount = layout({ count: number, asOf: number })

/** Counts the items that were rejected by `asOf`, by default now. */
export const countRejected = call({ args: { asOf: optional(number) }, reply: rejectedCount })

/** Its reply is how many items it took. */
export const requeueRejected = call({
  once: true,
  args: { first: text, last: text, list: optional(text) },
  reply: number,
})
