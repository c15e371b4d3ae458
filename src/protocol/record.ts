import { STAMP_DIGITS, TIME_DIGITS } from './constants.ts'
import type { JournalReading } from './journal.ts'
import type { Reader } from './layout.ts'
import type { Metadata } from './metadata.ts'

/** A job as it is stored. */
export interface StoredJob {
  id: string
  enqueuedAt: number
  metadata: Readonly<Metadata>
  /** Encoded. It is empty if `metadata.dataBytes` is set. */
  data: string
  bytes: number
  /** If it has one, a worker reads it before the run starts. */
  journal?: JournalReading
}

const NO_METADATA: Metadata = Object.freeze({})
const TAB = 9
const ZERO = 48

/** A record in a reply that came as text. */
export const recordBytes: Reader<Buffer> = { read: (raw) => Buffer.from(raw as string) }

let lastJson = ''
let lastMetadata: Metadata = NO_METADATA

/** Jobs that were enqueued together often have the same metadata, and then share one object. */
function parseMetadata(json: string): Metadata {
  if (json !== lastJson) lastMetadata = JSON.parse(json) as Metadata
  lastJson = json
  return lastMetadata
}

/** Reads a record as lua/lib/jobs/records.lua writes it. */
export function parseRecord(id: string, record: Buffer): StoredJob {
  let enqueuedAt = 0
  for (let at = 0; at < TIME_DIGITS; at++) enqueuedAt = enqueuedAt * 10 + (record[at]! - ZERO)
  const isPlain = record[STAMP_DIGITS] === TAB
  const tab = isPlain ? STAMP_DIGITS : record.indexOf(TAB, STAMP_DIGITS)
  const metadata = isPlain ? NO_METADATA : parseMetadata(record.toString('utf8', STAMP_DIGITS, tab))
  return {
    id,
    enqueuedAt,
    metadata,
    data: record.toString('utf8', tab + 1),
    bytes: metadata.dataBytes ?? record.length - tab - 1,
  }
}
