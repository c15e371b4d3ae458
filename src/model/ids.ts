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

export function numberOfSuffix(suffix: string): number {
  let number = 0
  for (const digit of suffix) number = number * DIGITS.length + DIGITS.indexOf(digit)
  return number
}

function successor(digits: string): string {
  const next = DIGITS[DIGITS.indexOf(digits.at(-1)!) + 1]
  return next === undefined ? `${successor(digits.slice(0, -1))}0` : digits.slice(0, -1) + next
}

let head = ''
let count = PAIRS.length

/**
 * A process counts up from a random one of 10^25 numbers, and the jobs of one call are ordered by their ids.
 * Fourteen characters are the most that the server stores in 16 bytes.
 */
export function newId(): string {
  if (count === PAIRS.length) {
    head = head === '' ? randomToken(12) : successor(head)
    count = 0
  }
  return head + PAIRS[count++]!
}
