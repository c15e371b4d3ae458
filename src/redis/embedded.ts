import { existsSync } from 'node:fs'
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { RailError, toError } from '../model/errors.ts'
import type { Logger } from '../model/logger.ts'
import { outliveOrphan, ownFolder, SERVER_SOCKET } from './embedded/ownership.ts'
import { findServer, type ServerProgram } from './embedded/program.ts'
import { supervise, type Supervised } from './embedded/supervisor.ts'

export interface EmbeddedOptions {
  /** Keep the data in an append-only file in the folder. Default true. If false, the folder is left untouched. */
  persist?: boolean
  /** Also listen on this port of 127.0.0.1, where every user of the machine can connect. Default: no port. */
  port?: number
  /** Hears of crashes. A server that keeps its data is started again after one. */
  logger?: Logger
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
/** A server that keeps crashing is started no more often than this. */
const SHORTEST_LIFE = 1000

/** Starts a real server that lasts as long as this process, and does not keep it alive. */
export async function startEmbedded(folder: string, options: EmbeddedOptions = {}): Promise<EmbeddedServer> {
  const { persist = true, port, logger } = options
  // The socket is not in the folder, whose path may be too long for one.
  const parent = Buffer.byteLength(tmpdir()) > MAX_SCRATCH_PARENT ? '/tmp' : tmpdir()
  const scratch = await mkdtemp(resolve(parent, 'ticketrail-'))
  const socket = join(scratch, SERVER_SOCKET)
  const data = persist ? resolve(folder) : undefined
  let server: Promise<Supervised | undefined> = Promise.resolve(await launch(data, scratch, port))
  let isStopping = false

  async function reviveAfterCrashes(): Promise<void> {
    for (let problem = ''; ;) {
      const current = await server
      await Promise.all([current?.ended, sleep(SHORTEST_LIFE, undefined, { ref: false })])
      if (isStopping) return
      if (current) logger?.warn(`The embedded server in ${data} has ended unexpectedly, and is started again.`)
      server = relaunch(data!, scratch, port).catch((error: unknown) => {
        const { message } = toError(error)
        if (current || message !== problem) logger?.error((problem = message))
        return undefined
      })
    }
  }

  if (persist) void reviveAfterCrashes()
  return {
    socket,
    url: port ? `redis://127.0.0.1:${port}` : `unix://${socket}`,
    async stop() {
      isStopping = true
      await (await server)?.stop()
    },
  }
}

/** Clients and the heartbeat's thread know the socket, so the next server has the same one. */
async function relaunch(folder: string, scratch: string, port: number | undefined): Promise<Supervised> {
  // A supervisor that was killed leaves its scratch directory, and for a moment its server.
  await outliveOrphan(folder, join(scratch, SERVER_SOCKET))
  await rm(scratch, { recursive: true, force: true })
  await mkdir(scratch, { mode: 0o700 })
  return launch(folder, scratch, port)
}

/** With no `folder`, nothing is kept. When the server has ended, the folder is free and `scratch` has gone. */
async function launch(folder: string | undefined, scratch: string, port = 0): Promise<Supervised> {
  const dir = folder ?? scratch
  let release: (() => Promise<void>) | undefined
  try {
    if (folder) {
      await mkdir(folder, { recursive: true, mode: 0o700 })
      release = await ownFolder(folder, scratch)
    }
    const program = await programFor(dir)
    const settings = {
      dir,
      unixsocket: join(scratch, SERVER_SOCKET),
      unixsocketperm: '700',
      bind: '127.0.0.1',
      port: String(port),
      appendonly: folder ? 'yes' : 'no',
      save: '',
    }
    const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, value])
    const server = await supervise(program.command, args, scratch)
    const ended = server.ended.then(release)
    return { ended, stop: () => server.stop().then(() => ended) }
  } catch (cause) {
    await release?.()
    await rm(scratch, { recursive: true, force: true })
    if (cause instanceof RailError) throw cause
    const message = `An embedded server cannot start in ${dir}: ${toError(cause).message}`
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
