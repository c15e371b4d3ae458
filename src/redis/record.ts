import { NO_TRAITS, type StoredJob, type Traits } from '../model/traits.ts'

const STAMP_DIGITS = 16
const MILLISECOND_DIGITS = 13
const TAB = 9
const ZERO = 48

/** Reads the record at `start` to `end` of `text`, as lua/lib/records.lua describes it. */
export function parseRecord(id: string, text: string, start = 0, end: number = text.length): StoredJob {
  let enqueuedAt = 0
  for (let at = start; at < start + MILLISECOND_DIGITS; at++)
    enqueuedAt = enqueuedAt * 10 + (text.charCodeAt(at) - ZERO)
  const afterStamp = start + STAMP_DIGITS
  const isPlain = text.charCodeAt(afterStamp) === TAB
  const tab = isPlain ? afterStamp : text.indexOf('\t', afterStamp)
  const traits = isPlain ? NO_TRAITS : (JSON.parse(text.slice(afterStamp, tab)) as Traits)
  return { id, enqueuedAt, traits, data: text.slice(tab + 1, end), bytes: traits.dataBytes ?? end - tab - 1 }
}
