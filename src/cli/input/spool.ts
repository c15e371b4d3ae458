import { type FileHandle, open, unlink } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { decode, encode } from '../../model/codec.ts'
import { toError } from '../../model/errors.ts'
import { randomToken } from '../../model/ids.ts'
import { usageError } from '../failure.ts'
import { Splitter } from './split.ts'

/** A job's data, and the line of the input on which it starts. */
export interface Entry {
  line: number
  data: unknown
}

// What one script takes, so that a batch is stored whole or not at all.
const MAX_JOBS = 1000
const MAX_BATCH_BYTES = 1024 * 1024

function noRoom(cause: unknown): never {
  throw usageError(
    `A temporary file in ${tmpdir()} cannot be written (${toError(cause).message}). Set TMPDIR to a folder with room.`,
  )
}

/**
 * Jobs that have been checked, on disk until the last one has. So a pipe is read once, and what is sent is what was
 * checked even if the file changes meanwhile. Its file has no name, and goes with the process however that ends.
 */
export class Spool {
  count = 0
  readonly #file: FileHandle
  #pending = ''

  private constructor(file: FileHandle) {
    this.#file = file
  }

  static async open(): Promise<Spool> {
    const path = join(tmpdir(), `ticketrail-${randomToken()}`)
    const file = await open(path, 'wx+', 0o600).catch(noRoom)
    await unlink(path)
    return new Spool(file)
  }

  /** Throws if the data cannot be stored. */
  add({ line, data }: Entry): void {
    this.#pending += `${line}\t${encode(data, 'The job')}\n`
    this.count++
  }

  async flush(): Promise<void> {
    await this.#file.appendFile(this.#pending).catch(noRoom)
    this.#pending = ''
  }

  /** The entries after the first `skip`, in order. */
  async *batches(skip: number): AsyncGenerator<Entry[]> {
    const full: Entry[][] = []
    let batch: Entry[] = []
    let size = 0
    const splitter = new Splitter('lines', (bytes, position) => {
      if (position <= skip) return
      if (batch.length === MAX_JOBS || (batch.length > 0 && size + bytes.length > MAX_BATCH_BYTES)) {
        full.push(batch)
        batch = []
        size = 0
      }
      const text = bytes.toString()
      const tab = text.indexOf('\t')
      batch.push({ line: Number(text.slice(0, tab)), data: decode(text.slice(tab + 1)) })
      size += bytes.length
    })
    for await (const chunk of this.#file.createReadStream({ start: 0, autoClose: false })) {
      splitter.write(chunk as Buffer)
      yield* full.splice(0)
    }
    if (batch.length > 0) yield batch
  }

  close(): Promise<void> {
    return this.#file.close()
  }
}
