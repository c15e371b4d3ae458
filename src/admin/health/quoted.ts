import { clip } from '../../model/errors.ts'

const MAX_QUOTE = 200

/** A user's text, short and on one line, with nothing that a terminal would obey. It holds no double quote of its own. */
export function quoted(error: string): string {
  return `"${clip(
    error
      .replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, ' ')
      .trim()
      .replaceAll('"', `'`),
    MAX_QUOTE,
  )}"`
}
