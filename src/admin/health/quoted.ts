import { clip } from '../../model/errors.ts'

const MAX_QUOTE = 200

/** A handler's error, short and on one line, with nothing that a terminal would obey. */
export function quoted(error: string): string {
  return `"${clip(error.replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, ' ').trim(), MAX_QUOTE)}"`
}
