import { spawn, type ChildProcess } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { until } from './waiting.ts'

/** What a child process reported with `process.send`. `at` is when it arrived, by `performance.now()`. */
export interface Report {
  type: string
  at: number
  [field: string]: any
}

export interface ChildOptions {
  /** Given to the child as JSON, in `process.argv[2]`. */
  input?: unknown
  env?: NodeJS.ProcessEnv
  /** Flags for Node. A `.ts` file gets `--import tsx`. */
  execArgv?: string[]
}

/** A real Node process, to send real signals to. */
export class Child {
  readonly reports: Report[] = []
  /** Its standard output and error so far. */
  output = ''
  /** Resolves with its exit code, or the name of the signal that ended it. */
  readonly exited: Promise<number | string>
  alive = true
  #process: ChildProcess

  constructor(file: string | URL, { input = null, env, execArgv = [] }: ChildOptions = {}) {
    const path = file instanceof URL ? fileURLToPath(file) : file
    const flags = path.endsWith('.ts') ? ['--import', 'tsx', ...execArgv] : execArgv
    this.#process = spawn(process.execPath, [...flags, path, JSON.stringify(input)], {
      env: { ...process.env, ...env },
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
    })
    for (const stream of [this.#process.stdout!, this.#process.stderr!]) {
      stream.setEncoding('utf8').on('data', (text) => (this.output += text))
    }
    this.#process.on('message', (report: Report) => this.reports.push({ ...report, at: performance.now() }))
    this.exited = new Promise((resolve) => {
      this.#process.once('close', (code, signal) => {
        this.alive = false
        resolve(code ?? signal!)
      })
    })
  }

  get pid(): number {
    return this.#process.pid!
  }

  /** The reports of one type so far. */
  seen(type: string): Report[] {
    return this.reports.filter((report) => report.type === type)
  }

  /** Waits for the `count`th report of a type, and returns it. */
  async waitFor(type: string, count = 1, within?: number): Promise<Report> {
    await until(() => this.seen(type).length >= count || !this.alive, within).catch(() => {})
    const found = this.seen(type)
    if (found.length >= count) return found[count - 1]!
    const state = this.alive ? 'is still running' : `ended with ${await this.exited}`
    throw new Error(`The child reported '${type}' ${found.length} of ${count} times, and ${state}.\n${this.output}`)
  }

  send(message: string | object): void {
    this.#process.send(message, () => {})
  }

  signal(name: NodeJS.Signals): void {
    this.#process.kill(name)
  }

  async kill(): Promise<void> {
    this.signal('SIGKILL')
    await this.exited
  }
}
