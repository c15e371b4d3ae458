// Cuts a stream of bytes into the texts of its jobs, holding one job at a time. Parsing them is left to `parseJson`.

import { MAX_BYTES } from '../../model/codec.ts'
import { RailError } from '../../model/errors.ts'

export type Format = 'lines' | 'array'

/** Gets each job's bytes, and the line on which they start. */
type OnPiece = (bytes: Buffer, line: number) => void

/** Indentation and escapes can make a job's text longer than what is stored. */
const MAX_PIECE = 4 * MAX_BYTES
const [TAB, LINE_FEED, RETURN, SPACE, QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] =
  Buffer.from('\t\n\r "\\,[]{}')
const BYTE_ORDER_MARK = Buffer.from('\uFEFF')

function isSpace(byte: number): boolean {
  return byte === SPACE || byte === LINE_FEED || byte === RETURN || byte === TAB
}

export class Splitter {
  /** Unless it is given, an opening bracket means an array. */
  format: Format | undefined
  readonly #onPiece: OnPiece
  #line = 1
  /** The part of the current job that came in earlier chunks. */
  #held: Buffer[] = []
  #heldBytes = 0
  #startLine = 1
  #place: 'before' | 'opened' | 'item' | 'comma' | 'closed' = 'before'
  #items = 0
  #depth = 0
  #inString = false
  #isEscaped = false

  constructor(format: Format | undefined, onPiece: OnPiece) {
    this.format = format
    this.#onPiece = onPiece
  }

  write(chunk: Buffer): void {
    const rest = this.#place === 'before' ? this.#begin(chunk) : chunk
    if (this.format === 'lines') this.#splitLines(rest)
    else this.#splitArray(rest)
  }

  end(): void {
    if (this.#place === 'before' || this.#place === 'closed') return
    if (this.format === 'lines') return this.#emit(Buffer.alloc(0))
    const line = this.#place === 'item' ? this.#startLine : this.#line
    throw this.fault('The array is never closed. The input is cut short, or a bracket is missing here.', line)
  }

  /** An error that names the current job. A whole array may be on one line, so its items are counted too. */
  fault(problem: string, line = this.#startLine): RailError {
    const item = this.#place === 'item' ? `, item ${this.#items}` : ''
    return new RailError('INVALID_DATA', `line ${line}${item}: ${problem}`)
  }

  /** Skips what comes before the first job, or before the array's first item. */
  #begin(chunk: Buffer): Buffer {
    let at = 0
    for (; at < chunk.length && (isSpace(chunk[at]!) || BYTE_ORDER_MARK.includes(chunk[at]!)); at++)
      if (chunk[at] === LINE_FEED) this.#startLine = ++this.#line
    if (at < chunk.length) {
      this.format ??= chunk[at] === OPEN_LIST ? 'array' : 'lines'
      if (this.format === 'array' && chunk[at++] !== OPEN_LIST)
        throw this.fault(`An array must start with '['.`, this.#line)
      this.#place = 'opened'
    }
    return chunk.subarray(at)
  }

  #splitLines(chunk: Buffer): void {
    let start = 0
    for (let end; (end = chunk.indexOf(LINE_FEED!, start)) !== -1; start = end + 1) {
      this.#emit(chunk.subarray(start, end))
      this.#startLine = ++this.#line
    }
    this.#hold(chunk.subarray(start))
  }

  #splitArray(chunk: Buffer): void {
    let start = 0
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at]!
      if (byte === LINE_FEED) this.#line++
      if (this.#place !== 'item') {
        if (isSpace(byte) || !this.#startsItem(byte)) continue
        start = at
      }
      if (!this.#endsItem(byte)) continue
      this.#emit(chunk.subarray(start, at))
      this.#place = byte === COMMA ? 'comma' : 'closed'
    }
    if (this.#place === 'item') this.#hold(chunk.subarray(start))
  }

  #startsItem(byte: number): boolean {
    if (this.#place === 'closed')
      throw this.fault(
        'There is more after the end of the array. If each line is one job, add --format lines.',
        this.#line,
      )
    if (byte === CLOSE_LIST && this.#place === 'opened') {
      this.#place = 'closed'
      return false
    }
    if (byte === COMMA || byte === CLOSE_LIST) throw this.fault('There is a comma too many.', this.#line)
    this.#place = 'item'
    this.#items++
    this.#startLine = this.#line
    return true
  }

  #endsItem(byte: number): boolean {
    if (this.#inString) {
      if (byte === LINE_FEED) throw this.fault('A string is not closed.', this.#line - 1)
      this.#inString = this.#isEscaped || byte !== QUOTE
      this.#isEscaped = !this.#isEscaped && byte === BACKSLASH
    } else if (byte === QUOTE) this.#inString = true
    else if (byte === OPEN_LIST || byte === OPEN_OBJECT) this.#depth++
    else if (this.#depth === 0) return byte === COMMA || byte === CLOSE_LIST
    else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) this.#depth--
    return false
  }

  #hold(part: Buffer): void {
    if (part.length === 0) return
    this.#held.push(part)
    if ((this.#heldBytes += part.length) > MAX_PIECE)
      throw this.fault(`The job that starts here does not end within the limit of ${MAX_BYTES} bytes.`)
  }

  #emit(last: Buffer): void {
    this.#onPiece(this.#heldBytes > 0 ? Buffer.concat([...this.#held.splice(0), last]) : last, this.#startLine)
    this.#heldBytes = 0
  }
}
