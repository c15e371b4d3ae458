import { when, type Rule } from '../model/check.ts'
import type { ErrorInfo } from '../model/errors.ts'
import { REDACTED, tag } from '../model/tag.ts'
import { branch, type Tag, type Tagged } from '../model/tagged.ts'

/**
 * The names of fields to hide, at any depth and in any case; or a function that returns what may be shown of a value.
 * `queue` is the inbox's name for a rejected item.
 */
export type Redact = readonly string[] | ((value: unknown, context: { queue: string; part: Part }) => unknown)

type Part = 'data' | 'result' | 'progress' | 'step'

export const redactRule: Rule<Redact> = when(
  (value) => typeof value === 'function' || (Array.isArray(value) && value.every((name) => typeof name === 'string')),
  `a list of field names, such as ['password'], or a function`,
)

/** Gives what may be shown of a value. */
export type Censor = (value: unknown, queue: string, part: Part) => Tagged

export function toCensor(redact: Redact | undefined): Censor | undefined {
  if (typeof redact === 'function') {
    return (value, queue, part) => {
      try {
        return tag(redact(value, { queue, part }))
      } catch {
        // A function written for one shape of data meets another. Hiding all of it is the safe reading.
        return REDACTED
      }
    }
  }
  const names = new Set(redact?.map((name) => name.toLowerCase()))
  const hides = (field: string): boolean => names.has(field.toLowerCase())
  return names.size > 0 ? (value) => tag(value, hides) : undefined
}

/** Shorter values are in too many words by chance. */
const MIN_SECRET = 4

/**
 * Redacts one job. It remembers what it took out of the job's values, and takes the same out of the job's texts, since
 * keys, logs and errors often quote data. So pass it the values first.
 */
export class Redaction {
  readonly #censor: Censor | undefined
  readonly #queue: string
  readonly #secrets: string[] = []

  constructor(censor: Censor | undefined, queue: string) {
    this.#censor = censor
    this.#queue = queue
  }

  value(value: unknown, part: Part): Tagged {
    // Taken first, because a function may change the value in place.
    const whole = tag(value)
    if (!this.#censor) return whole
    const shown = this.#censor(value, this.#queue, part)
    const visible = leaves(shown, new Set())
    for (const leaf of leaves(whole, new Set())) if (!visible.has(leaf)) this.#secrets.push(leaf)
    // Longest first, or a secret that holds another would be left half shown.
    this.#secrets.sort((a, b) => b.length - a.length)
    return shown
  }

  text<T extends string | undefined>(text: T): T {
    return this.#secrets.reduce((rest, secret) => rest?.replaceAll(secret, REDACTED) as T, text)
  }

  error(error: ErrorInfo | undefined): ErrorInfo | undefined {
    return (
      error && {
        name: error.name,
        code: this.text(error.code),
        message: this.text(error.message),
        stack: this.text(error.stack),
      }
    )
  }
}

function leaves(value: Tagged, found: Set<string>): Set<string> {
  const parts = branch(value)
  if (parts) {
    for (let index = 0; index < parts.size; index++) leaves(parts.child(index).value, found)
    return found
  }
  const leaf = typeof value === 'object' ? (value as Tag | null)?.value : value
  if ((typeof leaf === 'string' || typeof leaf === 'number') && String(leaf).length >= MIN_SECRET)
    found.add(String(leaf))
  return found
}
