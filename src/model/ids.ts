import { randomBytes } from 'node:crypto'

// In byte order, so that the ids of one process sort in the order that they were made.
const DIGITS = '0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz'
const PAIRS: string[] = Array.from({ length: 62 * 62 }, (_, at) => DIGITS[Math.floor(at / 62)]! + DIGITS[at % 62]!)

export function randomToken(length = 10): string {
  return Array.from(randomBytes(length), (byte) => DIGITS[byte % 62]).join('')
}

/** Two characters that sort as the number does, for 0 to 3,843. */
export function sortableSuffix(number: number): string {
  return PAIRS[number]!
}

let origin: string | undefined
let head = ''
let count = 0

/** Ten random characters for the process, and six that count. Jobs of one call are ordered by their ids. */
export function newId(): string {
  const low = count % PAIRS.length
  if (low === 0) {
    const high = (count / PAIRS.length) % PAIRS.length ** 2
    if (high === 0) origin = randomToken()
    head = [origin, PAIRS[Math.floor(high / PAIRS.length)], PAIRS[high % PAIRS.length]].join('')
  }
  count++
  return head + PAIRS[low]!
}
