import type { TLSSocket } from 'node:tls'
import { Command, Redis } from 'ioredis'
import { withRealTicks } from '../model/next-tick.ts'
import type { Script } from '../protocol/transport.ts'
import { explainTls } from './refusals.ts'
import { type Address, type ClientOptions, describeAddress } from './target.ts'
import { TextCommand } from './text-command.ts'
import { type Watched, Watchdog } from './watchdog.ts'

/** The client only carries commands. Whether and when to send one again is decided by `Connection`. */
const OWN_RETRIES = {
  lazyConnect: true,
  retryStrategy: null,
  reconnectOnError: null,
  maxRetriesPerRequest: 0,
  autoResendUnfulfilledCommands: false,
  autoResubscribe: false,
  enableOfflineQueue: false,
  enableReadyCheck: false,
  enableAutoPipelining: false,
  commandTimeout: undefined,
  socketTimeout: undefined,
  disconnectTimeout: 0,
  stringNumbers: false,
  disableClientInfo: true,
  maintNotifications: 'disabled',
  protocol: 2,
} satisfies ClientOptions

const AS_TEXT = { replyEncoding: 'utf8' } as const
const AS_BYTES = {}

/** The client announces each change of its status by `process.nextTick`, which an app's test may have faked. */
function useRealTicks(client: Redis): void {
  const internals = client as unknown as { setStatus: (...args: unknown[]) => void }
  const setStatus = internals.setStatus.bind(client)
  internals.setStatus = (...args) => withRealTicks(() => setStatus(...args))
}

/**
 * One socket to one server. It never reconnects and never resends: once closed, it is replaced.
 * It does not keep the process alive, and it closes itself when the server owes a reply and stays silent.
 */
export class Link {
  readonly address: Address
  /** The server's address, as text. */
  readonly name: string
  readonly closed: Promise<void>
  isClosed = false
  /** Why it closed. */
  failure: Error | undefined
  /** Whether it closed because the server sent nothing. */
  wasSilent = false
  readonly watchdog: Watchdog
  readonly #client: Redis
  readonly #loaded = new Set<Script>()
  #markClosed = (): void => {}

  constructor(address: Address, options: ClientOptions, silenceMs: number, failedOpenings: number) {
    this.address = address
    this.name = describeAddress(address)
    const tls = address.tls || options.tls ? { tls: Object.assign({}, address.tls, options.tls) } : {}
    this.#client = new Redis({ ...options, ...address, ...tls, ...OWN_RETRIES, connectTimeout: 0 })
    useRealTicks(this.#client)
    this.watchdog = new Watchdog(this.#watched(), silenceMs, failedOpenings)
    this.closed = new Promise((resolve) => (this.#markClosed = resolve))
    this.#client.on('error', (error: Error) => this.close(this.#explain(error)))
    this.#client.on('close', () => this.close())
  }

  /** Whether it is open, and the server owes it nothing. */
  get isIdle(): boolean {
    return this.#client.status === 'ready' && this.#client.commandQueue.length === 0
  }

  /** Connects, and signs in. */
  async open(): Promise<void> {
    const connecting = withRealTicks(() => this.#client.connect())
    this.watchdog.expect()
    // The client listens with `prependListener`. Node buffers each reply for a tick unless somebody has also used `on`.
    this.#client.once('connect', () => this.#client.stream.unref().on('data', () => {}))
    await Promise.race([connecting.catch((error: Error) => this.close(error)), this.closed])
    if (this.isClosed) throw this.failure
  }

  /** With `asBytes`, strings in the reply are Buffers. */
  send(name: string, args: (string | Buffer)[], asBytes = false): Promise<unknown> {
    const options = asBytes ? AS_BYTES : AS_TEXT
    const isText = args.every((arg) => typeof arg === 'string')
    return this.#submit(isText ? new TextCommand(name, args, options) : new Command(name, args, options))
  }

  /** A script's first use sends the source, so that calls keep their order. */
  evaluate(script: Script, keys: string[], args: string[], asBytes = false): Promise<unknown> {
    const isLoaded = this.#loaded.has(script)
    if (!isLoaded) this.#loaded.add(script)
    const all = [isLoaded ? script.sha : script.source, String(keys.length)].concat(keys, args)
    return this.#submit(new TextCommand(isLoaded ? 'evalsha' : 'eval', all, asBytes ? AS_BYTES : AS_TEXT))
  }

  forgetScripts(): void {
    this.#loaded.clear()
  }

  onMessage(listener: (channel: string, message: string) => void): void {
    this.#client.on('message', listener)
  }

  close(failure: Error = new Error('The connection was closed')): void {
    if (this.isClosed) return
    this.isClosed = true
    // The client attaches the command that failed, which may hold a password.
    Reflect.deleteProperty(failure, 'command')
    this.failure = failure
    this.watchdog.stop()
    this.#client.disconnect()
    this.#client.stream?.destroy()
    this.#markClosed()
  }

  #submit(command: Command): Promise<unknown> {
    const reply = this.#client.sendCommand(command) as Promise<unknown>
    if (!this.isClosed) this.watchdog.expect(reply)
    return reply
  }

  #explain(error: NodeJS.ErrnoException): Error {
    // The socket notes what is wrong with a certificate even where the app has chosen to accept it.
    const flaw: unknown = (this.#client.stream as TLSSocket | undefined)?.authorizationError
    const isUntrusted = flaw === (error.code ?? error.message)
    return explainTls(error, this.name, isUntrusted) ?? error
  }

  #watched(): Watched {
    return {
      bytesRead: () => this.#client.stream?.bytesRead ?? 0,
      isOwedReply: () => !this.isIdle,
      bytesAwaited: () => {
        const args = this.#client.commandQueue.peekFront()?.command.args ?? []
        return args.reduce<number>((bytes, arg) => bytes + Buffer.byteLength(arg as string), 0)
      },
      onSilence: (ms) => {
        this.wasSilent = true
        this.close(new Error(`The server sent nothing for ${ms} ms`))
      },
    }
  }
}
