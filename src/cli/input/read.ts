import { isUtf8 } from 'node:buffer'
import { createReadStream } from 'node:fs'
import { hasCode, RailError, toError } from '../../model/errors.ts'
import { parseJson } from '../../model/json.ts'
import { type Format, Splitter } from './split.ts'
import type { Spool } from './spool.ts'

interface Source {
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
  const name = file === '-' ? 'Standard input' : file
  let arrayLine: number | undefined
  const splitter = new Splitter(format ?? (/\.(jsonl|ndjson)$/i.test(file) ? 'lines' : undefined), take)

  function take(bytes: Buffer, line: number): void {
    if (!isUtf8(bytes)) throw splitter.fault('This is not UTF-8 text. Save the file as UTF-8.')
    const text = bytes.toString().trim()
    if (text === '' && splitter.format === 'lines') return
    try {
      const data = parseJson(text)
      check(data)
      if (Array.isArray(data)) arrayLine = line
      spool.add({ line, data })
    } catch (error) {
      const isFirstLine = splitter.format === 'lines' && spool.count === 0
      const hint = isFirstLine && toError(error).cause instanceof SyntaxError ? formatHint(text) : ''
      throw splitter.fault(sentence(error) + hint)
    }
  }

  try {
    for await (const chunk of file === '-' ? process.stdin : createReadStream(file)) {
      splitter.write(chunk as Buffer)
      await spool.flush()
      onProgress(spool.count)
    }
    splitter.end()
    if (!format && splitter.format === 'lines' && spool.count === 1 && arrayLine)
      throw splitter.fault('This may be one job or an array of jobs. Add --format lines or --format array.', arrayLine)
    await spool.flush()
  } catch (cause) {
    const subject = hasCode(cause, 'INVALID_DATA')
      ? `${name}, `
      : cause instanceof RailError
        ? ''
        : `${name} cannot be read: `
    throw new RailError('INVALID_DATA', `${subject}${sentence(cause)} Nothing was enqueued.`, { cause })
  }
}

function sentence(error: unknown): string {
  return toError(error).message.replace(/\.?$/, '.')
}

function formatHint(firstLine: string): string {
  return firstLine.startsWith('[')
    ? ' If the file is one JSON array, add --format array.'
    : ' Give one whole JSON value on each line, or one JSON array.'
}
