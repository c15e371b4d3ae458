// What a search matches. It reads a job as an operator is shown it, and never the stored encoding.

import { chainOf, errorText } from '../model/error-text.ts'
import { fold } from '../model/fold.ts'
import { branch, literal, preview, type Tag, type Tagged } from '../model/tagged.ts'
import type { Sieve } from '../protocol/calls/operating.ts'
import { sieveField, wordsOf } from './sieve.ts'
import type { JobSummary } from './views.ts'

/** What a search reads of a job, with its data tagged. */
export type Searched = Pick<JobSummary, 'id' | 'key' | 'group' | 'schedule' | 'parent' | 'error'> & { data: Tagged }

/** Ids are random, so a shorter text is in some of them by chance. */
const MIN_ID_PART = 6

/** `path:value`, where either side may be quoted as in a row or in JSON. A value that is cut off or goes on is plain text. */
const FIELD = /^(?:"([^"]+)"|([\p{L}_$][\p{L}\p{N}_$.[\]-]*)) ?: ?(?!\/\/)(?:("(?:[^"\\]|\\.)*")|([^"{}()[\],]+))$/u

/** A path that ends so may name a field of the job or of its error, and not only one of its data. */
const MAY_BE_OWN = /\.(?:key|group|schedule|name|message|code)$/

/** A text with one of these may span several values of a row, or the parts of one. */
const PUNCTUATION = /[{}[\]()",:\\]/

/** No page shows this part of a tagged value. */
const TAG_OPENING = /\{"\$type":"\w+"(?:,"value":)?/g
const TAG_OF_NO_DATE = /"\$type":(?!"Date")/

const IN_WORD = /[\p{L}\p{N}_-]/u

const MOST_NAMES = 10_000

/** Calls `visit` with each value that holds no others, until that returns true. */
function someLeaf(value: Tagged, visit: (leaf: Tagged) => boolean): boolean {
  if (typeof value !== 'object' || value === null) return visit(value)
  if (!('$type' in value)) return Object.values(value).some((item) => someLeaf(item, visit))
  const parts = branch(value)
  if (!parts) return visit(value)
  for (let index = 0; index < parts.size; index++) if (someLeaf(parts.child(index).value, visit)) return true
  return false
}

/** A place in a job's data. Jobs have the same few, so each is compared with the searched path only once. */
class Place {
  /** A path may start at any depth, and may leave out the indexes of lists. */
  readonly isWanted: boolean
  readonly #path: string
  readonly #search: { path: string; places: number }
  readonly #inner = new Map<string | number, Place>()

  constructor(path: string, search: { path: string; places: number }) {
    this.#path = path
    this.#search = search
    this.isWanted = path.endsWith(search.path) || path.replace(/\.\d+(?=\.|$)/g, '').endsWith(search.path)
  }

  at(name: string | number): Place {
    let place = this.#inner.get(name)
    if (place) return place
    const shown = typeof name === 'number' ? name : fold(literal(name).slice(1, -1))
    place = new Place(`${this.#path}.${shown}`, this.#search)
    if (this.#search.places++ < MOST_NAMES) this.#inner.set(name, place)
    return place
  }

  /** Adds the values at the searched path to `found`. */
  collect(value: Tagged, found: Tagged[]): void {
    if (typeof value !== 'object' || value === null) {
      if (this.isWanted) found.push(value)
    } else if (Array.isArray(value)) {
      for (let index = 0; index < value.length; index++) this.at(index).collect(value[index]!, found)
    } else if ('$type' in value) this.#collectTagged(value as Tag, found)
    else this.#collectFields(value, found)
  }

  #collectFields(fields: Record<string, Tagged | undefined>, found: Tagged[]): void {
    for (const name of Object.keys(fields)) if (fields[name] !== undefined) this.at(name).collect(fields[name], found)
  }

  #collectTagged(tagged: Tag, found: Tagged[]): void {
    const { $type, value } = tagged
    if ($type === 'Object' || $type === 'SparseArray') this.#collectFields(value as Record<string, Tagged>, found)
    else if ($type === 'Set') this.collect(value!, found)
    else if ($type === 'Map') {
      for (const [key, item] of value as [Tagged, Tagged][])
        this.at(typeof key === 'string' ? key : preview(key, 200)).collect(item, found)
    } else if (this.isWanted) found.push(tagged)
  }
}

/** The ways to write a value in a search: as it is shown, or bare. */
function textsOf(leaf: Tagged): string[] {
  if (typeof leaf === 'string') return /["\\\p{Cc}]/u.test(leaf) ? [leaf, literal(leaf).slice(1, -1)] : [leaf]
  const inner = (leaf as Tag | null)?.value
  return typeof inner === 'string' ? [literal(leaf), inner] : [literal(leaf)]
}

function parseField(text: string): { path: string; value: string } | undefined {
  const [, quotedPath, barePath, quoted, bare] = FIELD.exec(text) ?? []
  const path = quotedPath ?? barePath?.replace(/\[(\d+)\]/g, '.$1')
  try {
    return path === undefined ? undefined : { path: `.${fold(path)}`, value: bare ?? (JSON.parse(quoted!) as string) }
  } catch {
    return undefined
  }
}

export class Search {
  readonly #text: string
  readonly #field: { path: string; value: string; root: Place; mayBeOwn: boolean } | undefined
  /** An id, or a part of one, in its own case. */
  readonly #id: string | undefined
  /** The id in `parent:<id>`, in its own case. */
  readonly #parent: string | undefined
  readonly #maySpan: boolean
  readonly #has = (text: string): boolean => fold(text).includes(this.#text)
  readonly #leafHas = (leaf: Tagged): boolean => textsOf(leaf).some(this.#has)

  constructor(given: string) {
    // A row's text may have been copied with the ellipsis that ends it.
    const text = given.trim().replace(/(?<=.)…$/, '') || given
    const field = parseField(text)
    this.#text = fold(text)
    this.#maySpan = PUNCTUATION.test(text)
    this.#field = field && {
      path: field.path,
      value: fold(field.value),
      root: new Place('', { path: field.path, places: 0 }),
      mayBeOwn: MAY_BE_OWN.test(field.path),
    }
    this.#parent = field?.path === '.parent' ? field.value : undefined
    const id = field?.path === '.id' ? field.value : text
    this.#id = id.length >= MIN_ID_PART ? id : undefined
  }

  /** Lets the server leave out most jobs that cannot match. */
  sieve(): Sieve {
    return {
      words: wordsOf(this.#field?.value ?? this.#text),
      id: this.#id,
      field: this.#field && sieveField(this.#field),
    }
  }

  matches(job: Searched): boolean {
    const { id, key, group, parent, data, error } = job
    // Ids differ by case alone, so there the case must match.
    if (this.#id !== undefined && (this.#field ? id === this.#id : id.includes(this.#id))) return true
    if (parent && this.#parent !== undefined) return parent.id === this.#parent
    const verdict = this.#field && this.#matchesField(job)
    if (verdict) return true
    const test = verdict === undefined ? this.#has : (label: string): boolean => fold(label) === this.#text
    if ((key !== undefined && test(key)) || (group !== undefined && test(group))) return true
    if (error && (verdict === undefined ? this.#has(errorText(error)) : this.#hasPhrase(errorText(error)))) return true
    // What has the form of a field must not match the end of another field's name, or the start of its value.
    if (this.#field) return verdict === undefined && someLeaf(data, this.#leafHas)
    return this.#isInData(data)
  }

  #isInData(data: Tagged): boolean {
    const json = JSON.stringify(data)
    const hasTags = json.includes('"$type":')
    if (this.#has(json) && (!hasTags || this.#has(json.replace(TAG_OPENING, '')))) return true
    if (json.includes('\\') && someLeaf(data, this.#leafHas)) return true
    // Plain data has each name and value in its JSON just as a row shows it. So has a date, but for its brackets and kind.
    const mayDiffer = this.#maySpan || (hasTags && (TAG_OF_NO_DATE.test(json) || 'date'.includes(this.#text)))
    return mayDiffer && this.#has(preview(data, Infinity))
  }

  /** Whether the text has the search as words of its own, and not as the end of a name or the start of a value. */
  #hasPhrase(text: string): boolean {
    const folded = fold(text)
    for (let at = folded.indexOf(this.#text); at >= 0; at = folded.indexOf(this.#text, at + 1))
      if (!IN_WORD.test(folded.charAt(at - 1)) && !IN_WORD.test(folded.charAt(at + this.#text.length))) return true
    return false
  }

  /** Gives nothing if the job has no such field. A cause's fields count as the error's. */
  #matchesField({ key, group, schedule, error, data }: Searched): boolean | undefined {
    const { root, value, mayBeOwn } = this.#field!
    const found: Tagged[] = []
    root.at('data').collect(data, found)
    if (mayBeOwn) {
      const errors = error && chainOf(error).map(({ name, message, code }) => ({ name, message, code }))
      root.collect({ key, group, schedule, error: errors } as Tagged, found)
    }
    return found.length > 0 ? found.some((leaf) => textsOf(leaf).some((text) => fold(text) === value)) : undefined
  }
}
