import { existsSync } from 'node:fs'
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { RailError, toError } from '../model/errors.ts'
import { ownFolder, SERVER_SOCKET } from './embedded/ownership.ts'
import { findServer, type ServerProgram } from './embedded/program.ts'
import { supervise } from './embedded/supervisor.ts'

export interface EmbeddedOptions {
  /** Keep the data in an append-only file in the folder. Default true. If false, the folder is left untouched. */
  persist?: boolean
  /** Also listen on this port of 127.0.0.1, where every user of the machine can connect. Default: no port. */
  port?: number
}

export interface EmbeddedServer {
  /** The path of a Unix socket that only this user can reach. */
  socket: string
  url: string
  /** Resolves when the server has gone and its folder is free. Safe to call twice. */
  stop(): Promise<void>
}

/** Names the kind of server that wrote the folder. */
const KIND_FILE = 'server-kind'
/** A socket's whole path must fit in 104 bytes. */
const MAX_SCRATCH_PARENT = 70

/** Starts a real server that lasts as long as this process, and does not keep it alive. */
export async function startEmbedded(folder: string, options: EmbeddedOptions = {}): Promise<EmbeddedServer> {
  const { persist = true, port } = options
  // The socket is not in the folder, whose path may be too long for one.
  const parent = Buffer.byteLength(tmpdir()) > MAX_SCRATCH_PARENT ? '/tmp' : tmpdir()
  const scratch = await mkdtemp(resolve(parent, 'ticketrail-'))
  const socket = join(scratch, SERVER_SOCKET)
  const data = persist ? resolve(folder) : scratch
  let release: (() => Promise<void>) | undefined

  try {
    if (persist) {
      await mkdir(data, { recursive: true, mode: 0o700 })
      release = await ownFolder(data, scratch)
    }
    const program = await programFor(data)
    const settings = {
      dir: data,
      unixsocket: socket,
      unixsocketperm: '700',
      bind: '127.0.0.1',
      port: String(port ?? 0),
      appendonly: persist ? 'yes' : 'no',
      save: '',
    }
    const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, value])
    const server = await supervise(program.command, args, scratch)
    const released = server.ended.then(release)
    return {
      socket,
      url: port ? `redis://127.0.0.1:${port}` : `unix://${socket}`,
      stop: () => server.stop().then(() => released),
    }
  } catch (cause) {
    await release?.()
    await rm(scratch, { recursive: true, force: true })
    if (cause instanceof RailError) throw cause
    const message = `An embedded server cannot start in ${data}: ${toError(cause).message}`
    throw new RailError('INVALID_OPTION', message, { cause })
  }
}

/** Redis and Valkey cannot read each other's newer files, so a folder stays with the kind that first wrote it. */
async function programFor(folder: string): Promise<ServerProgram> {
  const kindFile = join(folder, KIND_FILE)
  const written = existsSync(kindFile) && existsSync(join(folder, 'appendonlydir'))
  const kind = written ? await readFile(kindFile, 'utf8') : undefined
  const program = await findServer(kind)
  if (!kind) await writeFile(kindFile, program.kind)
  else if (kind !== program.kind) {
    throw new RailError(
      'INVALID_OPTION',
      `The data in ${folder} was written by ${kind}, but ${program.command} is ${program.kind} ${program.version}. ` +
        `Install ${kind} or name it in TICKETRAIL_SERVER, or start afresh in another folder.`,
    )
  }
  return program
}
