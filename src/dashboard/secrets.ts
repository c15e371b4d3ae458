// Finds the values that were hidden from a job wherever else that job repeats them.

import { REDACTED } from '../model/tag.ts'

/** A shorter value is in too many texts by chance. One of just this length counts only as a whole word. */
const MIN_SECRET = 3
/** The start of a secret counts as a cut copy from this length, or from any length if an ellipsis follows it. */
const MIN_CUT = 8
/** This many characters in a row are taken for a piece of the secret that has them, wherever they stand. */
const PIECE = 16
const HEAD = 2
/** A function may hide megabytes. Past the first of these sizes a value is escaped only once, and past the second not at all. */
const EFFORT = [2000, 50_000]
/** A long value has at most about this many pieces. One piece is enough to find the whole of a copy. */
const MAX_PIECES = 2000

/** To look for this many values one by one is quicker than to index them. */
const FEW = 8

const WORD = /[\p{L}\p{N}]/u

const jsonEscaped = (text: string): string => JSON.stringify(text).slice(1, -1)

/** The ways in which programs quote a text. */
const ESCAPES: ((text: string) => string)[] = [
  jsonEscaped,
  (text) => jsonEscaped(text).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`),
  // As `console.log` and Ticketrail's own messages write it.
  (text) => jsonEscaped(text).replaceAll('\\"', '"'),
  (text) => jsonEscaped(text).replaceAll('\\"', '"').replaceAll(`'`, `\\'`),
  encodeURIComponent,
  encodeURI,
  (text) => new URLSearchParams({ '': text }).toString().slice(1),
]

/** Base64 writes a text in three ways, by where it starts in the whole. The characters that its neighbours affect are left off, and the rest is in lower case. */
function base64Spellings(secret: string): string[] {
  const bytes = Buffer.byteLength(secret)
  // One encoding gives all three, if each copy starts one byte later in its group of three than the last.
  const gap = ' '.repeat((4 - (bytes % 3)) % 3)
  const whole = Buffer.from(secret + gap + secret + gap + secret)
    .toString('base64')
    .toLowerCase()
  const spellings: string[] = []
  for (let copy = 0; copy < 3; copy++) {
    const start = copy * (bytes + gap.length)
    const spelling = whole.slice(Math.ceil((start * 4) / 3), Math.floor(((start + bytes) * 4) / 3))
    if (spelling.length >= MIN_CUT) spellings.push(spelling)
  }
  return spellings
}

function spellingsOf(secret: string, rounds: number): Set<string> {
  const spellings = new Set([secret])
  const escapings = /^[\w.-]*$/.test(secret) ? 0 : rounds
  for (let round = 0; round < escapings; round++) {
    for (const text of Array.from(spellings)) for (const escape of ESCAPES) spellings.add(escape(text.toWellFormed()))
  }
  if (rounds > 1) for (const spelling of base64Spellings(secret)) spellings.add(spelling)
  return spellings
}

/** In lower case, with each character still in its place. */
function lower(text: string): string {
  return /[İΣς]/.test(text) ? text.replaceAll('İ', 'i').toLowerCase().replaceAll('ς', 'σ') : text.toLowerCase()
}

const hasEllipsis = (text: string): boolean => text.includes('...') || text.includes('…')

/** One way to write a secret, in lower case. */
class Spelling {
  readonly text: string
  /** Any copy that `Index` would find has one of these, unless it is cut short before an ellipsis. */
  readonly #probes: string[]

  constructor(text: string) {
    this.text = text
    this.#probes = [text.slice(0, MIN_CUT)]
    for (let at = PIECE / 2; at + PIECE < text.length; at += PIECE / 2) this.#probes.push(text.slice(at, at + PIECE))
    if (text.length > PIECE) this.#probes.push(text.slice(-PIECE))
  }

  /** Takes a text in lower case. */
  mayBeIn(plain: string, mayBeCut: boolean): boolean {
    for (const probe of this.#probes) if (plain.includes(probe)) return true
    return mayBeCut && plain.includes(this.text.slice(0, HEAD))
  }
}

/** The hidden values of one job. */
export class Secrets {
  readonly #values = new Set<string>()
  #characters = 0
  /** Each is worked out when it is first needed, and again after a value is added. */
  #unescaped: Spelling[] | undefined
  #escaped: Spelling[] | undefined
  #index: Index | undefined

  get isEmpty(): boolean {
    return this.#values.size === 0
  }

  add(value: string): void {
    if (value.length < MIN_SECRET || value === REDACTED || this.#values.has(value)) return
    this.#values.add(value)
    this.#characters += value.length
    this.#unescaped = this.#escaped = this.#index = undefined
  }

  hasNumber(number: number): boolean {
    return this.#values.has(String(number))
  }

  /** False only if `scrub` would leave alone the text and every part of it. */
  mayBeIn(text: string): boolean {
    return this.#tracesIn(lower(text))?.length !== 0
  }

  scrub(text: string): string {
    if (this.isEmpty || text.length < MIN_SECRET) return text
    const plain = lower(text)
    const traces = this.#tracesIn(plain)
    if (traces?.length === 0) return text
    const shown = traces?.length === 1 ? withoutCopies(text, plain, traces[0]!) : undefined
    if (shown !== undefined) return shown
    const index = traces ? new Index(traces) : (this.#index ??= new Index(this.#everySpelling()))
    return text
      .split(REDACTED)
      .map((part) => index.scrub(part))
      .join(REDACTED)
  }

  /** The spellings that a text in lower case may have. Gives nothing if there are too many to look for one by one. */
  #tracesIn(plain: string): Spelling[] | undefined {
    if (this.#values.size > FEW || this.#characters > EFFORT[0]!) return undefined
    // Every escaping writes one of the first two, but for a space that becomes a plus.
    const mayBeEscaped =
      plain.includes('%') ||
      plain.includes('\\') ||
      (plain.includes('+') && [...this.#values].some((value) => value.includes(' ')))
    const spellings = mayBeEscaped
      ? (this.#escaped ??= this.#everySpelling())
      : (this.#unescaped ??= this.#unescapedSpellings())
    const mayBeCut = hasEllipsis(plain)
    return spellings.filter((spelling) => spelling.mayBeIn(plain, mayBeCut))
  }

  #unescapedSpellings(): Spelling[] {
    const spellings: Spelling[] = []
    for (const value of this.#values) {
      spellings.push(new Spelling(lower(value)))
      for (const spelling of base64Spellings(value)) spellings.push(new Spelling(spelling))
    }
    return spellings
  }

  #everySpelling(): Spelling[] {
    let characters = 0
    // Shortest first, since those are the passwords and tokens.
    return [...this.#values]
      .sort((a, b) => a.length - b.length)
      .flatMap((value) => {
        characters += value.length
        return Array.from(
          spellingsOf(value, EFFORT.filter((most) => characters <= most).length),
          (text) => new Spelling(lower(text)),
        )
      })
  }
}

/** Takes out the whole copies of a spelling. Gives nothing if more than that may have to go. */
function withoutCopies(text: string, plain: string, copied: Spelling): string | undefined {
  const spelling = copied.text
  if (spelling.length <= MIN_SECRET || text.includes(REDACTED)) return undefined
  const mayBeCut = hasEllipsis(plain)
  let [shown, from] = ['', 0]
  for (let at = plain.indexOf(spelling); ; at = plain.indexOf(spelling, from)) {
    if (copied.mayBeIn(plain.slice(from, at < 0 ? undefined : at), mayBeCut)) return undefined
    if (at < 0) return shown + text.slice(from)
    shown += text.slice(from, at) + REDACTED
    from = at + spelling.length
  }
}

/** Finds spellings, whole or in part. It takes time by the length of the text, however many there are. */
class Index {
  /** Every start of a spelling, up to the length of a piece, and whether it is a whole spelling. */
  readonly #starts = new Map<string, boolean>()
  readonly #pieces = new Map<string, { spelling: string; at: number }[]>()

  constructor(spellings: Spelling[]) {
    for (const { text } of spellings) this.#add(text)
  }

  #add(spelling: string): void {
    for (let length = HEAD; length < PIECE && length <= spelling.length; length++) {
      const start = spelling.slice(0, length)
      this.#starts.set(start, length === spelling.length || this.#starts.get(start) === true)
    }
    const addPiece = (at: number): void => {
      const piece = spelling.slice(at, at + PIECE)
      const places = this.#pieces.get(piece) ?? []
      // A few places are enough: the next piece of the same secret covers what these miss.
      if (places.length < 4) this.#pieces.set(piece, [...places, { spelling, at }])
    }
    const stride = Math.max(PIECE / 2, Math.ceil(spelling.length / MAX_PIECES))
    for (let at = 0; at + PIECE < spelling.length; at += stride) addPiece(at)
    if (spelling.length >= PIECE) addPiece(spelling.length - PIECE)
  }

  scrub(text: string): string {
    const plain = lower(text)
    let shown = ''
    let hiddenUntil = 0
    for (let at = 0; at < plain.length; at++) {
      const [from, to] = this.#pieceAt(plain, at, hiddenUntil) ?? [at, at + this.#startAt(plain, at)]
      if (to <= Math.max(from, hiddenUntil)) continue
      if (from > hiddenUntil || hiddenUntil === 0) shown += text.slice(hiddenUntil, from) + REDACTED
      hiddenUntil = to
      at = Math.max(at, to - PIECE)
    }
    return shown + text.slice(hiddenUntil)
  }

  /** The stretch around `at` that is part of a long secret. */
  #pieceAt(text: string, at: number, earliest: number): [from: number, to: number] | undefined {
    const places = this.#pieces.size > 0 && this.#pieces.get(text.slice(at, at + PIECE))
    if (!places) return undefined
    let [from, to] = [at, at + PIECE]
    for (const place of places) {
      const agrees = (index: number): boolean => text[index] === place.spelling[index - at + place.at]
      while (from > earliest && agrees(from - 1)) from--
      while (to < text.length && agrees(to)) to++
    }
    return [from, to]
  }

  /** The length of the short secret, or of the cut one, that starts at `at`; or 0. */
  #startAt(text: string, at: number): number {
    let found = 0
    for (let length = HEAD; at + length <= text.length; length++) {
      const isWhole = this.#starts.get(text.slice(at, at + length))
      if (isWhole === undefined) break
      const endsWord = !WORD.test(text[at + length] ?? '')
      const isWord = endsWord && !WORD.test(text[at - 1] ?? '')
      const isCut =
        length >= MIN_CUT ? endsWord : isWord && /^(…|\.\.\.)/.test(text.slice(at + length, at + length + 3))
      if (isWhole ? length > MIN_SECRET || isWord : isCut) found = length
    }
    return found
  }
}
