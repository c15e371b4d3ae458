// The `redact` option: what it hides of one value or one text.

import { decodeOrText } from '../admin/views.ts'
import { isRecord, when, type Rule } from '../model/check.ts'
import { isOwnTagged, REDACTED, setField, tag } from '../model/tag.ts'
import { branch, type Tag, type Tagged } from '../model/tagged.ts'
import type { Secrets } from './secrets.ts'

/**
 * The names of fields to hide, at any depth and in any case; or a function that returns what may be shown of a value.
 * `queue` is the inbox's name for a rejected item.
 */
export type Redact = readonly string[] | ((value: unknown, context: { queue: string; part: Part }) => unknown)

export type Part = 'data' | 'result' | 'progress' | 'step' | 'checkpoint'

export const redactRule: Rule<Redact> = when(
  (value) => typeof value === 'function' || (Array.isArray(value) && value.every((name) => typeof name === 'string')),
  `a list of field names, such as ['password'], or a function`,
)

/** Each method gives what may be shown, and adds what it took out to `secrets`. */
export interface Censor {
  value(value: unknown, context: { queue: string; part: Part }, secrets: Secrets): Tagged
  /** As `value`, for a value that is still encoded. */
  stored(encoded: string, context: { queue: string; part: Part }, secrets: Secrets): Tagged
  text(text: string, secrets: Secrets): string
}

const REPLY_TEXTS = ['key', 'group', 'result', 'error']

/** Bounds on the field names that a censor remembers. */
const [MOST_NAMES, LONGEST_NAME] = [1000, 100]

export function toCensor(redact: Redact | undefined): Censor | undefined {
  if (typeof redact === 'function') return hidingReplies(byFunction(redact))
  const names = redact?.filter((name) => name !== '') ?? []
  return names.length > 0 ? hidingReplies(byNames(names)) : undefined
}

/** A `Reply` is of another job, whose hidden values are not at hand. Its other fields may quote them. */
function withoutReplyTexts(data: Tagged): Tagged {
  if (!isRecord(data) || typeof data.ok !== 'boolean' || typeof data.id !== 'string') return data
  const quoting = Object.keys(data).filter((field) => field !== 'id' && field !== 'ok')
  if (!quoting.every((field) => REPLY_TEXTS.includes(field))) return data
  return { id: data.id, ok: data.ok, ...Object.fromEntries(quoting.map((field) => [field, REDACTED])) }
}

function hidingReplies(censor: Censor): Censor {
  const hide = (shown: Tagged, part: Part): Tagged => (part === 'data' ? withoutReplyTexts(shown) : shown)
  return {
    value: (value, context, secrets) => hide(censor.value(value, context, secrets), context.part),
    stored: (encoded, context, secrets) => hide(censor.stored(encoded, context, secrets), context.part),
    text: (text, secrets) => censor.text(text, secrets),
  }
}

function byFunction(redact: Exclude<Redact, readonly string[]>): Censor {
  const censor: Censor = {
    stored: (encoded, context, secrets) => censor.value(decodeOrText(encoded), context, secrets),
    value(value, context, secrets) {
      // Counted first, because the function may change the value in place. A copy under another name counts twice.
      const counts = new Map<string, number>()
      eachLeaf(tag(value), (leaf) => counts.set(leaf, (counts.get(leaf) ?? 0) + 1))
      let shown: Tagged
      try {
        shown = tag(redact(value, context))
      } catch {
        // A function written for one shape of data meets another. Hiding all of it is the safe reading.
        shown = REDACTED
      }
      eachLeaf(shown, (leaf) => counts.set(leaf, (counts.get(leaf) ?? 0) - 1))
      for (const [leaf, missing] of counts) if (missing > 0) secrets.add(leaf)
      return shown
    },
    text: (text) => text,
  }
  return censor
}

function byNames(list: readonly string[]): Censor {
  const names = new Set(list.map((name) => name.toLowerCase()))
  const anyName = list.map((name) => name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|')
  const mention = new RegExp(anyName, 'i')
  // `"name": "value"` under any number of escapings, `name: 'value'`, `"name": 12` and `name=value`.
  const assignment = new RegExp(
    String.raw`(?<![\w-])((?:${anyName})\\*["']?\s{0,9}[:=]\s{0,9}(\\*["']))([^]*?)(?=(?<!\\)\2|$)` +
      String.raw`|(?<![\w-])((?:${anyName})(?:=|\\*"\s{0,9}:\s{0,9}(?=[-\d])))([^\s&#,;"'\\}]+)`,
    'gi',
  )

  /** Jobs have the same few field names, most of which mention no hidden one. */
  const harmless = new Set<string>()

  function hides(field: string, value: unknown, secrets: Secrets): boolean {
    if (harmless.has(field) || !names.has(field.toLowerCase())) return false
    if (typeof value === 'string') secrets.add(value)
    else eachLeaf(tag(value), (leaf) => secrets.add(leaf))
    return true
  }

  /** Changes a tagged value in place, since a search cannot afford a copy of every job. */
  function censorInPlace(value: Tagged, secrets: Secrets): Tagged {
    if (typeof value === 'string') return censor.text(value, secrets)
    if (typeof value !== 'object' || value === null) return value
    if (Array.isArray(value)) return value.map((item) => censorInPlace(item, secrets))
    if ('$type' in value) return value.$type === 'Date' ? value : mapTexts(value, (text) => censor.text(text, secrets))
    let quotesInName = false
    for (const name of Object.keys(value)) {
      const item = value[name]!
      const isHidden = hides(name, item, secrets)
      const shown = isHidden ? REDACTED : censorInPlace(item, secrets)
      if (shown !== item) setField(value, name, shown)
      if (isHidden || harmless.has(name)) continue
      if (censor.text(name, secrets) !== name) quotesInName = true
      else if (harmless.size < MOST_NAMES && name.length <= LONGEST_NAME && !mention.test(name)) harmless.add(name)
    }
    if (!quotesInName) return value
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [censor.text(name, secrets), item]))
  }

  const censor: Censor = {
    stored(encoded, context, secrets) {
      const value = decodeOrText(encoded)
      return isOwnTagged(encoded) ? censorInPlace(value as Tagged, secrets) : censor.value(value, context, secrets)
    },
    value(value, _context, secrets) {
      const tagged = tag(value, (field, item) => hides(field, item, secrets))
      return censorInPlace(tagged, secrets)
    },
    text(text, secrets) {
      if (!mention.test(text)) return text
      const inner = parsedOrNothing(text)
      if (inner !== undefined) censor.value(inner, { queue: '', part: 'data' }, secrets)
      return text.replace(
        assignment,
        (_all, opening?: string, _quote?, quoted?: string, name?: string, bare?: string) => {
          const value = quoted ?? bare!
          secrets.add(value)
          const plain =
            quoted === undefined ? new URLSearchParams(`_=${value}`).get('_') : parsedOrNothing(`"${value}"`)
          if (typeof plain === 'string') secrets.add(plain)
          return (opening ?? name!) + REDACTED
        },
      )
    },
  }
  return censor
}

/** What a text holds, if it is the JSON of an object, an array or a string. */
function parsedOrNothing(text: string): object | string | undefined {
  try {
    return /^\s*["[{]/.test(text) ? (JSON.parse(text) as object | string) : undefined
  } catch {
    return undefined
  }
}

function eachLeaf(value: Tagged, visit: (leaf: string) => void): void {
  if (typeof value === 'object' && value !== null && !('$type' in value)) {
    for (const item of Object.values(value)) eachLeaf(item, visit)
    return
  }
  const parts = branch(value)
  if (parts) {
    for (let index = 0; index < parts.size; index++) eachLeaf(parts.child(index).value, visit)
    return
  }
  const tagged = typeof value === 'object' ? (value as Tag | null) : undefined
  const leaf = tagged ? tagged.value : value
  if (typeof leaf !== 'string' && typeof leaf !== 'number') return
  visit(String(leaf))
  if (tagged?.$type === 'Buffer') visit(Buffer.from(leaf as string, 'base64').toString())
}

/** Changes every string in a value, the names of its fields included, and with `changeNumber` every number. */
export function mapTexts(
  value: Tagged,
  change: (text: string) => string,
  changeNumber: (number: number) => Tagged = (number) => number,
): Tagged {
  function fields(object: object): Tagged {
    const changed: Record<string, Tagged> = {}
    for (const name of Object.keys(object))
      setField(changed, change(name), map((object as Record<string, Tagged>)[name]!))
    return changed
  }

  function map(part: Tagged): Tagged {
    if (typeof part === 'string') return change(part)
    if (typeof part === 'number') return changeNumber(part)
    if (typeof part !== 'object' || part === null) return part
    if (Array.isArray(part)) return part.map(map)
    if (!('$type' in part)) return fields(part)
    const { $type, value: inner } = part as Tag
    if (inner === undefined) return part
    return { $type, value: $type === 'Object' ? fields(inner as object) : map(inner) }
  }
  return map(value)
}
