import { RailError } from './errors.ts'

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d+(?:\.\d+)?(e[+-]?\d+)?/gi

/** Parses JSON that another program wrote. An integer that a JavaScript number would round is refused. */
export function parseJson(text: string): unknown {
  let value: unknown
  try {
    value = JSON.parse(text)
  } catch (cause) {
    throw new RailError('INVALID_DATA', `This is not JSON: ${(cause as Error).message}`, { cause })
  }
  if (!/\d{16}|\de\+?\d{3}/i.test(text)) return value
  for (const [token, exponent] of text.matchAll(STRING_OR_NUMBER)) {
    if (token.startsWith('"')) continue
    const number = Number(token)
    if (!Number.isFinite(number) || (!exponent && Math.abs(number) > Number.MAX_SAFE_INTEGER)) {
      const shown = token.slice(0, 40)
      throw new RailError('INVALID_DATA', `The number ${shown} is too large to be read exactly. Send it as a string.`)
    }
  }
  return value
}
