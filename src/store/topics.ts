// The verbs of topics and subscriptions.

import type { Subscription } from '../model/definitions.ts'
import type { Move } from '../protocol/calls/topics.ts'
import { declareQueue, enlist, strikeOut } from './catalogue.ts'
import * as scripts from './generated/scripts.ts'
import { deleteKeys } from './managing.ts'
import { readCounts } from './operating.ts'
import type { Store } from './store.ts'

const textOf = (point: Subscription['from']): string => (typeof point === 'number' ? String(Math.max(0, point)) : point)

/** Gives by how many events the cursor moved forward, or nothing if the subscription did not exist. */
function changeSubscription(
  store: Store,
  name: string,
  action: 'create' | 'revive' | Move | 'end',
  point: Subscription['from'],
  limit?: number,
): Promise<number | undefined> {
  return store.run(scripts.subscription, store.keys.queue(name), { action, from: textOf(point), limit })
}

async function trimTopicOf(store: Store, subscription: string): Promise<void> {
  while (await store.run(scripts.trimTopic, store.keys.topic(subscription.split('/')[0]!), {}));
}

/** `isFirst` is false for a worker that has subscribed before, and has had to start afresh. */
export async function subscribe(
  store: Store,
  { name, topic, policy, from }: Subscription,
  isFirst = true,
): Promise<void> {
  // All at once, so that an event which this rail publishes next does not overtake the subscription.
  await Promise.all([
    declareQueue(store, name, policy),
    enlist(store, 'topics', topic.name),
    changeSubscription(store, name, isFirst ? 'create' : 'revive', from),
  ])
}

/** Gives by how many events the cursor moved forward, or nothing if there is no such subscription. */
export async function seek(
  store: Store,
  name: string,
  from: Subscription['from'],
  move: Move = 'seek',
  limit?: number,
): Promise<number | undefined> {
  const moved = await changeSubscription(store, name, move, from, limit)
  if (moved !== undefined && moved > 0) await trimTopicOf(store, name)
  return moved
}

export function readEventCounts(
  store: Store,
  name: string,
  from: Subscription['from'],
  asOf: number | undefined,
): Promise<{ read: number; unread: number; asOf: number } | undefined> {
  return store.run(scripts.countEvents, store.keys.queue(name), { from: textOf(from), asOf })
}

/** Stops a subscription's reading, and lets the topic be trimmed past it. False if there is no such subscription. */
export async function endSubscription(store: Store, name: string): Promise<boolean> {
  const existed = (await changeSubscription(store, name, 'end', 'now')) !== undefined
  await trimTopicOf(store, name)
  return existed
}

/** Takes a queue off the catalogue, and deletes its keys if it has no jobs and no workers. */
export async function dropQueue(store: Store, name: string): Promise<void> {
  const jobs = `${store.keys.queue(name)}jobs`
  // The total is read first: a job that comes after the look at `jobs` changes it, and then no key is deleted.
  const { enqueued } = (await readCounts(store, name)).totals
  if ((await store.read<number>(jobs, 'exists', [jobs])) === 0) await deleteKeys(store, name, enqueued)
  await strikeOut(store, 'queues', name)
}

export async function readTopic(
  store: Store,
  name: string,
): Promise<{ length: number; published: number; oldestAt: number; subscriptions: string[] }> {
  const topic = await store.run(scripts.topicInfo, store.keys.topic(name), {})
  return { ...topic, subscriptions: topic.subscriptions.map((each) => `${name}/${decodeURIComponent(each)}`).sort() }
}
