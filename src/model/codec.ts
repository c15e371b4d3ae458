// Values as text. Plain JSON is stored as plain JSON; anything richer is `!` and devalue's encoding.
// Neither form holds a raw tab or line feed, so scripts can use those as separators.

import { DevalueError, parse, stringify } from 'devalue'
import { RailError } from './errors.ts'

export const MAX_BYTES: number = 8 * 1024 * 1024

const RICH = '!'
const RICH_CODE: number = RICH.charCodeAt(0)
// Deeper than this is probably a cycle, which devalue can store.
const MAX_PLAIN_DEPTH = 64

function isPlainJson(value: unknown, depth: number): boolean {
  if (typeof value === 'string' || typeof value === 'boolean' || value === null) return true
  if (typeof value === 'number') return Number.isFinite(value) && !Object.is(value, -0)
  if (typeof value !== 'object' || depth > MAX_PLAIN_DEPTH) return false
  const prototype: unknown = Object.getPrototypeOf(value)
  if (prototype === Array.prototype) {
    for (const item of value as unknown[]) if (!isPlainJson(item, depth + 1)) return false
    return true
  }
  if (prototype !== Object.prototype) return false
  for (const name in value) if (!isPlainJson((value as Record<string, unknown>)[name], depth + 1)) return false
  return Object.getOwnPropertySymbols(value).length === 0
}

// devalue would bring an instance of a subclass back as the built-in class.
function isSubclassed(value: unknown): value is object {
  const isBuiltIn = value instanceof Map || value instanceof Set || value instanceof Date || value instanceof Array
  return isBuiltIn && Object.getPrototypeOf(Object.getPrototypeOf(value)) !== Object.prototype
}

// devalue would store the whole buffer behind a view, which may be a pool that holds other data.
function ownBytes(value: unknown): unknown {
  if (!ArrayBuffer.isView(value) || value.byteLength === value.buffer.byteLength) return false
  const View = value.constructor as new (buffer: ArrayBufferLike) => unknown
  return new View(value.buffer.slice(value.byteOffset, value.byteOffset + value.byteLength))
}

const reducers = {
  Buffer: (value: unknown): string[] | false => Buffer.isBuffer(value) && [value.toString('base64')],
  View: ownBytes,
  // A function cannot be stored either, and makes devalue name the path.
  Subclass: (value: unknown): unknown => isSubclassed(value) && Object.assign(() => {}, { standsFor: value }),
}
const revivers = {
  Buffer: ([base64]: [string]): Buffer => Buffer.from(base64, 'base64'),
  View: (view: unknown): unknown => view,
}

function kindOf(value: unknown): string {
  if (typeof value === 'function' && 'standsFor' in value) return kindOf(value.standsFor)
  if (typeof value !== 'object' || value === null) return `a ${typeof value}`
  const name = value.constructor?.name
  return name && name !== 'Object' ? `an instance of ${name}` : 'an object with symbol or __proto__ keys'
}

function encodeRich(value: unknown, what: string): string {
  try {
    const text = stringify(value, reducers)
    // Half a surrogate pair does not survive UTF-8.
    return (
      RICH + (text.isWellFormed() ? text : text.replace(/\p{Surrogate}/gu, (half) => JSON.stringify(half).slice(1, -1)))
    )
  } catch (cause) {
    const problem =
      cause instanceof DevalueError
        ? `${what}${cause.path} is ${kindOf(cause.value)}`
        : `${what} is too deep or too long`
    const remedy = 'Use JSON values, Date, BigInt, Map, Set or Buffer'
    throw new RailError('INVALID_DATA', `${problem}, and cannot be stored. ${remedy}.`, { cause })
  }
}

/** `what` names the value in an error, as in `data`. */
export function encode(value: unknown, what: string, maxBytes: number = MAX_BYTES): string {
  const text = isPlainJson(value, 0) ? JSON.stringify(value) : encodeRich(value, what)
  if (text.length * 3 > maxBytes) {
    const bytes = Buffer.byteLength(text)
    if (bytes > maxBytes) {
      const remedy = 'Store the content elsewhere, and send a reference to it'
      throw new RailError('TOO_LARGE', `${what} takes ${bytes} bytes, and the limit is ${maxBytes}. ${remedy}.`)
    }
  }
  return text
}

export function decode(text: string): unknown {
  return text.charCodeAt(0) === RICH_CODE ? parse(text.slice(1), revivers) : JSON.parse(text)
}
