import { isUtf8 } from 'node:buffer'
import { createReadStream } from 'node:fs'
import { RailError, toError } from '../../model/errors.ts'
import { parseJson } from '../../model/json.ts'
import { badLine, type Format, Splitter } from './split.ts'
import type { Spool } from './spool.ts'

export interface Source {
  /** A path, or `-` for standard input. */
  file: string
  format?: Format | undefined
  /** A further test of each job's data, which throws. */
  check: (data: unknown) => unknown
}

/** Checks every job of the source, and puts it in the spool. */
export async function readJobs(
  { file, format, check }: Source,
  spool: Spool,
  onProgress: (jobs: number) => void,
): Promise<void> {
  const splitter = new Splitter(format ?? (/\.(jsonl|ndjson)$/i.test(file) ? 'lines' : undefined), (bytes, line) => {
    // UTF-16 without its mark is valid UTF-8, with a zero beside each letter.
    if (!isUtf8(bytes) || bytes.includes(0)) throw badLine(line, 'This is not UTF-8 text. Save the file as UTF-8.')
    const text = bytes.toString().trim()
    if (text === '' && splitter.format === 'lines') return
    try {
      const data = parseJson(text)
      check(data)
      spool.add({ line, data })
    } catch (error) {
      const isFirstLine = splitter.format === 'lines' && spool.count === 0
      const hint = isFirstLine && toError(error).cause instanceof SyntaxError ? formatHint(text) : ''
      throw badLine(line, `${toError(error).message.replace(/\.?$/, '.')}${hint}`)
    }
  })

  try {
    for await (const chunk of file === '-' ? process.stdin : createReadStream(file)) {
      splitter.write(chunk as Buffer)
      await spool.flush()
      onProgress(spool.count)
    }
    splitter.end()
    await spool.flush()
  } catch (cause) {
    const { message, code } = cause as RailError
    const problem = code === 'INVALID_DATA' ? `, ${message}` : ` cannot be read: ${message.replace(/\.?$/, '.')}`
    throw new RailError('INVALID_DATA', `${file === '-' ? 'Standard input' : file}${problem} Nothing was enqueued.`, {
      cause,
    })
  }
}

function formatHint(firstLine: string): string {
  return firstLine.startsWith('[')
    ? ' If the file is one JSON array, add --format array.'
    : ' Give one whole JSON value on each line, or one JSON array.'
}
