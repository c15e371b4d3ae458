// Moving a subscription in one direction only, so that a replay never drops a backlog and a skip never repeats work.

import * as check from '../model/check.ts'
import { startingPointRule } from '../model/definitions.ts'
import type { Store } from '../store/store.ts'
import { readEventCounts, seek } from '../store/topics.ts'
import { settle } from './bulk.ts'
import { notFound } from './names.ts'

export interface EventCounts {
  /** The kept events from that point on that the subscription has read, which `replay` would handle again. Give it this as `limit`. */
  read: number
  /** All the events that it has yet to read, which `skip` would drop. */
  unread: number
  /** Give this to `skip`, which then keeps the events that were published later. */
  asOf: Date
}

const replayOptions = check.options({ limit: check.integer(0) })
const skipOptions = check.options({ asOf: check.date })

async function orNotFound<T>(store: Store, name: string, answer: Promise<T | undefined>): Promise<T> {
  const found = await answer
  if (found === undefined) throw await notFound(store, name, 'subscription')
  return found
}

export async function countEvents(store: Store, name: string, point: unknown): Promise<EventCounts> {
  const from = startingPointRule(point, 'from')
  const { asOf } = await orNotFound(store, name, readEventCounts(store, name, from, undefined))
  await settle()
  const { read, unread } = await orNotFound(store, name, readEventCounts(store, name, from, asOf))
  return { read, unread, asOf: new Date(asOf) }
}

export async function replay(
  store: Store,
  name: string,
  point: unknown,
  options: unknown,
): Promise<{ replayed: number }> {
  const [from, { limit }] = [startingPointRule(point, 'from'), replayOptions(options, 'options')]
  return { replayed: Math.abs(await orNotFound(store, name, seek(store, name, from, 'rewind', limit))) }
}

export async function skip(store: Store, name: string, options: unknown): Promise<{ skipped: number }> {
  const { asOf } = skipOptions(options, 'options')
  return { skipped: await orNotFound(store, name, seek(store, name, asOf === undefined ? 'now' : asOf + 1, 'advance')) }
}
