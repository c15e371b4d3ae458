// Redacts anything that the API answers. It goes by the names of fields, so that it also covers those added later.

import { isRecord } from '../model/check.ts'
import { REDACTED, tag } from '../model/tag.ts'
import type { Tagged } from '../model/tagged.ts'
import { mapTexts, type Censor, type Part } from './censor.ts'
import { Secrets } from './secrets.ts'

/** The fields that hold a user's value. Every other string is taken for a text that may quote one. */
const PARTS = new Map<string, Part>([
  ['data', 'data'],
  ['payload', 'data'],
  ['result', 'result'],
  ['progress', 'progress'],
  ['checkpoint', 'checkpoint'],
])

/** The lists whose `result`s are those of steps. */
const STEP_LISTS = new Set(['steps', 'entries'])

/** The texts that Ticketrail makes itself, and that pages must get unchanged. */
const OWN_TEXTS = new Set([
  'id',
  'queue',
  'state',
  'outcome',
  'kind',
  'worker',
  'cursor',
  'signature',
  'cron',
  'timeZone',
])

export const ANOTHER_JOB_FAILED = 'Another job failed: '

/** What has been through `redact`. It is not redacted again, since tagging a value twice would garble it. */
const finished = new WeakSet<object>()

export function isRedacted(thing: unknown): boolean {
  return finished.has(thing as object)
}

export function markRedacted<T>(thing: T): T {
  if (typeof thing === 'object' && thing !== null) finished.add(thing)
  return thing
}

/** A user's value that has lost its hidden fields, and may still hold copies of them. */
class Censored {
  readonly value: Tagged

  constructor(value: Tagged) {
    this.value = value
  }
}

interface Scope {
  /** The queue of whatever does not name its own. */
  queue: string
  /**
   * Whether every value of the job is at hand. If not, there is no telling what its errors, results, key and group quote,
   * so they are hidden.
   */
  isWhole: boolean
  /** The job that the thing is about. Whatever in it has another `id` is not whole. */
  id?: string
}

/** Copies a thing with its users' values tagged. Under a censor, no part of the copy shows what any other part hides. */
export function redact(thing: unknown, censor: Censor | undefined, outermost: Scope): unknown {
  const secrets = new Secrets()

  function hide(value: unknown, field: string, parent: string, scope: Scope): unknown {
    if (value === undefined || isRedacted(value)) return value
    const part = field === 'result' && STEP_LISTS.has(parent) ? 'step' : PARTS.get(field)
    if (censor && !scope.isWhole) {
      if (/errors?$/i.test(field)) return withoutMessage(value)
      if ((part && part !== 'data') || field === 'key' || field === 'group') return REDACTED
      if (parent === 'blockedSchedule' && field === 'name') return REDACTED
    }
    if (part) return new Censored(censor ? censor.value(value, { queue: scope.queue, part }, secrets) : tag(value))
    if (typeof value === 'string') return censor && !OWN_TEXTS.has(field) ? censor.text(value, secrets) : value
    if (Array.isArray(value)) return value.map((item) => hide(item, field, parent, scope))
    if (!isPlain(value)) return value
    // This error quotes that of another job, such as a child.
    if (censor && value.code === 'JOB_FAILED')
      return { name: value.name, code: value.code, message: ANOTHER_JOB_FAILED + REDACTED }
    // A wait names its children's queue, but only a thing with an id, or the outermost, is of the queue that it names.
    const isOther = scope.id !== undefined && value.id !== undefined && value.id !== scope.id
    const queue = typeof value.queue === 'string' && (isOther || scope.id === undefined) ? value.queue : scope.queue
    const inner = { ...scope, queue, isWhole: scope.isWhole && !isOther }
    return mapFields(value, (item, name) => hide(item, name, field, inner))
  }

  const scrubText = (text: string): string => secrets.scrub(text)
  const scrubNumber = (number: number): Tagged => (secrets.hasNumber(number) ? REDACTED : number)

  function scrub(value: unknown, field: string): unknown {
    if (value instanceof Censored)
      return markRedacted(censor ? mapTexts(value.value, scrubText, scrubNumber) : value.value)
    if (typeof value === 'string') return OWN_TEXTS.has(field) ? value : scrubText(value)
    if (isRedacted(value)) return value
    if (Array.isArray(value)) return value.map((item) => scrub(item, field))
    return isPlain(value) ? markRedacted(mapFields(value, scrub)) : value
  }

  return scrub(hide(thing, '', '', outermost), '')
}

function isPlain(value: unknown): value is Record<string, unknown> {
  return isRecord(value) && !('toJSON' in value && typeof value.toJSON === 'function')
}

function mapFields(object: Record<string, unknown>, change: (item: unknown, name: string) => unknown): object {
  return Object.fromEntries(Object.entries(object).map(([name, item]) => [name, change(item, name)]))
}

/** An error's name can quote data too, so only one that reads as the name of a class is kept. */
function withoutMessage(error: unknown): unknown {
  const className = (text: unknown): string =>
    /^(?:[A-Z][A-Za-z]*)?(?:Error|Exception)(?=:|$)/.exec(typeof text === 'string' ? text : '')?.[0] ?? 'Error'
  if (Array.isArray(error)) return error.map(withoutMessage)
  if (typeof error === 'string') return `${className(error)}: ${REDACTED}`
  return isRecord(error) ? { name: className(error.name), message: REDACTED } : error
}
