import * as check from './check.ts'
import { type Queue, queueRule } from './definitions.ts'
import { type Duration, HOUR } from './duration.ts'
import { type ErrorInfo, RailError } from './errors.ts'
import { attemptsRule, type Backoff, backoffRule, type Policy, refuseRetries, type StoredBackoff } from './policy.ts'

/** What a `replyTo` queue receives. `id`, `key` and `group` are those of the job that has ended. */
export type Reply<Result = unknown> =
  | { id: string; key?: string; group?: string; ok: true; result: Result }
  | { id: string; key?: string; group?: string; ok: false; error: ErrorInfo }

export interface EnqueueOptions {
  /** Not before this long has passed, by the server's clock. */
  delay?: Duration
  /** Not before this time, by the server's clock. */
  at?: Date
  /** An integer from -100 to 100. Higher goes first, and equal goes in order of arrival. Default 0. */
  priority?: number
  /** While a delayed, waiting or running job has this key, another is not added. At most 1,024 characters. */
  key?: string
  /** With `'replace'`, the new data and due time win; if that job is running, one more follows it. Default `'keep'`. */
  onDuplicate?: 'keep' | 'replace'
  /** Holds the key this long from the first enqueue, even after the job ends. */
  holdKey?: Duration
  /** Such as a tenant: see the queue's `groups`. At most 1,024 characters. */
  group?: string
  /** No run starts later than this after the job was first due. */
  expiresIn?: Duration
  /** A queue that receives a `Reply` when this job ends. */
  replyTo?: Queue<unknown, unknown, unknown>
  /** Overrides the queue's. */
  attempts?: number
  /** Overrides the queue's. It is stored with the job, so it cannot be a function. */
  backoff?: Backoff
  /** Overrides the queue's. */
  timeout?: Duration
}

export interface RequestOptions extends EnqueueOptions {
  /** How long to wait for the result. No run starts after that. Default `'30s'`. */
  waitFor?: Duration
}

export interface PublishOptions {
  /** While an earlier event holds this key, another is not added. */
  key?: string
  /** How long the key is held. Default `'1h'`. */
  holdKey?: Duration
}

export interface Enqueued {
  id: string
  /** True if nothing was added, because the job or event `id` has the key. */
  duplicate: boolean
}

/** One job, by its id or by its key. A key finds the latest job that had it. */
export type JobRef = { id: string; key?: undefined } | { key: string; id?: undefined }

export type NewTime = { delay: Duration; at?: undefined } | { at: Date; delay?: undefined }

/** A job's options as the enqueue script takes them. Durations are in milliseconds. */
export interface JobSettings {
  delay?: number
  at?: number
  priority?: number
  key?: string
  replace?: true
  holdKey?: number
  group?: string
  expiresIn?: number
  replyTo?: string
  attempts?: number
  backoff?: StoredBackoff
  timeout?: number
  /**
   * `since` is by the caller's `performance.now()`. Without it, the patience counts from when the job is stored.
   * `deadline` is by the server's clock, and ends the patience however late the job is stored.
   */
  waiter?: { address: string; patience: number; since?: number; deadline?: number }
  trace?: string
  /** That of the definition that made its data. A batch's terms give it for all of the batch's jobs. */
  version?: number
  /** The data came without the queue's definition, so the worker parses it. */
  unparsed?: true
  /** For a child: see src/protocol/metadata.ts. */
  parent?: string
  heads?: string[]
}

export const label: check.Rule<string> = check.text(1024)
/** A key of the user's own on the server, such as an inbox's list. */
export const serverKey: check.Rule<string> = label

const timeRules = { delay: check.duration(), at: check.date }

export const enqueueRules = {
  ...timeRules,
  priority: check.integer(-100, 100),
  key: label,
  onDuplicate: check.oneOf('keep', 'replace'),
  holdKey: check.duration(1),
  group: label,
  expiresIn: check.duration(1),
  replyTo: queueRule,
  attempts: attemptsRule,
  backoff: backoffRule,
  timeout: check.duration(1),
} satisfies Record<keyof EnqueueOptions, unknown>

function requireKey(given: { key?: string }, name: string, option: string): void {
  if (given.key === undefined) throw new RailError('INVALID_OPTION', `${name}.${option} needs a key. Add ${name}.key.`)
}

/** `undefined` if the options change nothing, which keeps the job on the plain path. */
export function toSettings(
  given: check.Checked<typeof enqueueRules>,
  name: string,
  policy: Policy,
): JobSettings | undefined {
  const { onDuplicate, replyTo, priority, delay, ...rest } = given
  // An option that `JobSettings` lacks does not compile.
  const settings: JobSettings = rest satisfies Record<Exclude<keyof typeof rest, keyof JobSettings>, never>
  check.notBoth(given, name, 'delay', 'at')
  if (given.holdKey !== undefined) requireKey(given, name, 'holdKey')
  if (policy.delivery === 'at-most-once') refuseRetries(name, given.attempts)
  if (onDuplicate === 'replace') {
    requireKey(given, name, 'onDuplicate')
    check.notBoth(given, name, 'onDuplicate', 'holdKey')
    settings.replace = true
  }
  if (replyTo) settings.replyTo = replyTo.name
  if (priority) settings.priority = priority
  if (delay) settings.delay = delay
  for (const _ in settings) return settings
  return undefined
}

export const publishRules = { key: label, holdKey: check.duration(1) }

export interface EventSettings {
  key?: string
  holdKey?: number
  trace?: string
}

export function toEventSettings(given: check.Checked<typeof publishRules>, name: string): EventSettings | undefined {
  if (given.holdKey !== undefined) requireKey(given, name, 'holdKey')
  return given.key === undefined ? undefined : { key: given.key, holdKey: given.holdKey ?? HOUR }
}

/** A rule for an object with exactly one of two fields, which it gives as a pair. */
function either<Name extends string, Value>(
  rules: Record<Name, check.Rule<Value>>,
  expected: string,
): check.Rule<[Name, Value]> {
  const fields = check.options(rules)
  return (value, name) => {
    const [first, ...others] = Object.entries(fields(value, name))
    if (!first || others.length > 0) throw check.invalid(name, value, expected)
    return first as [Name, Value]
  }
}

export const jobRefRule: check.Rule<['id' | 'key', string]> = either({ id: label, key: label }, '{ id } or { key }')
export const newTimeRule: check.Rule<['delay' | 'at', number]> = either(timeRules, '{ delay } or { at }')
