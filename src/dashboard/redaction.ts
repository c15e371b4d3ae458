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

/** Shorter values are in too many words by chance. */
const MIN_SECRET = 4

/**
 * Redacts one job. It remembers what it took out of the job's values, and takes the same out of the job's texts, since
 * keys, logs and errors often quote data. So pass it the values first.
 */
export class Redaction {
  readonly #redact: Redact | undefined
  readonly #queue: string
  #secrets: string[] = []

  constructor(redact: Redact | undefined, queue: string) {
    this.#redact = redact
    this.#queue = queue
  }

  value(value: unknown, part: Part): Tagged {
    // Taken first, because a function may change the value in place.
    const whole = tag(value)
    if (!this.#redact) return whole
    const shown = this.#apply(this.#redact, value, part)
    const visible = leaves(shown, new Set())
    const hidden = [...leaves(whole, new Set())].filter((leaf) => !visible.has(leaf))
    // Longest first, or a secret that holds another would be left half shown.
    this.#secrets = [...this.#secrets, ...hidden].sort((a, b) => b.length - a.length)
    return shown
  }

  text<T extends string | undefined>(text: T): T {
    return this.#secrets.reduce((rest, secret) => rest?.replaceAll(secret, REDACTED) as T, text)
  }

  error(error: ErrorInfo | undefined): ErrorInfo | undefined {
    return (
      error && {
        ...error,
        code: this.text(error.code),
        message: this.text(error.message),
        stack: this.text(error.stack),
      }
    )
  }

  #apply(redact: Redact, value: unknown, part: Part): Tagged {
    if (typeof redact !== 'function') {
      return tag(value, (field) => redact.some((name) => name.toLowerCase() === field.toLowerCase()))
    }
    try {
      return tag(redact(value, { queue: this.#queue, part }))
    } catch {
      // A function written for one shape of data meets another. Hiding all of it is the safe reading.
      return REDACTED
    }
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
