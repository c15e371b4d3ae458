// Turns what a caller gave into what is sent: options checked, data parsed and encoded. Nothing here touches a server.

import * as check from './check.ts'
import { encode } from './codec.ts'
import type { Queue, Topic } from './definitions.ts'
import { parseNow, Pending, type Schema } from './schema.ts'
import {
  enqueueRules,
  type EventSettings,
  type JobSettings,
  publishRules,
  toEventSettings,
  toSettings,
} from './sending.ts'

interface Owner {
  name: string
  schema?: Schema | undefined
}

/** The data as it will be stored. It is a promise only if the schema is asynchronous. */
export function prepareData(owner: Owner, data: unknown, what: string): string | Promise<string> {
  const output = parseNow(owner.schema, data, what, owner.name)
  return output instanceof Pending ? output.output.then(({ value }) => encode(value, what)) : encode(output, what)
}

const asGiven = (value: unknown): unknown => value
const jobOptions = check.options(enqueueRules)
const jobItem = check.options({ ...enqueueRules, data: asGiven })
const eventOptions = check.options(publishRules)
const eventItem = check.options({ ...publishRules, data: asGiven })

export function jobSettings({ policy }: Pick<Queue, 'policy'>, options: unknown): JobSettings | undefined {
  return options === undefined ? undefined : toSettings(jobOptions(options, 'options'), 'options', policy)
}

export function eventSettings(options: unknown): EventSettings | undefined {
  return options === undefined ? undefined : toEventSettings(eventOptions(options, 'options'), 'options')
}

/** A job or an event, ready to send. An event's id is given by the server. */
export interface Outgoing<Settings> {
  id: string
  settings: Settings | undefined
  /** Encoded. */
  data: string
}

function hasOnlyData(item: object): boolean {
  for (const name in item) if (name !== 'data') return false
  return true
}

async function prepareItems<Settings>(
  owner: Owner,
  items: unknown,
  settingsOf: (item: unknown, name: string) => Settings | undefined,
): Promise<Outgoing<Settings>[]> {
  if (!Array.isArray(items)) throw check.invalid('items', items, 'an array of { data, ...options }')
  const prepared: Outgoing<Settings>[] = []
  for (const item of items as unknown[]) {
    const name = `items[${prepared.length}]`
    if (!check.isRecord(item)) throw check.invalid(name, item, 'like { data, ...options }')
    const settings = hasOnlyData(item) ? undefined : settingsOf(item, name)
    const data = prepareData(owner, item.data, `${name}.data`)
    prepared.push({ id: '', settings, data: typeof data === 'string' ? data : await data })
  }
  return prepared
}

export function prepareJobs(queue: Owner & Pick<Queue, 'policy'>, items: unknown): Promise<Outgoing<JobSettings>[]> {
  return prepareItems(queue, items, (item, name) => {
    const { data: _, ...options } = jobItem(item, name)
    return toSettings(options, name, queue.policy)
  })
}

export function prepareEvents(topic: Topic, items: unknown): Promise<Outgoing<EventSettings>[]> {
  return prepareItems(topic, items, (item, name) => toEventSettings(eventItem(item, name), name))
}
