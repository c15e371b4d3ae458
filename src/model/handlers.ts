// The three ways to bind code to a queue or a subscription: a job at a time, many at a time, or in a child process.

import { isAbsolute } from 'node:path'
import { pathToFileURL } from 'node:url'
import * as check from './check.ts'
import type { Handler } from './definitions.ts'
import { type Duration, HOUR } from './duration.ts'
import { RailError, show } from './errors.ts'
import type { Job, Postponed } from './job.ts'

export interface HandlerOptions {
  /** This queue's share of the worker's starts, beside the others' weights. Default 1. */
  weight?: number
  /** The most of the worker's slots that this queue may take. Default: all. */
  concurrency?: number
}

export interface BatchOptions extends HandlerOptions {
  /** The most jobs in one call, up to 10,000. Default 100. */
  size?: number
  /** How long a job waits for others to fill its call, up to an hour. Default `'100ms'`. */
  wait?: Duration
}

export interface ProcessOptions extends HandlerOptions {
  /** A process is replaced after this many runs, which bounds what a leak can take. Default 1,000. */
  runsPerProcess?: number
  /** Flags for Node beside the worker's own, such as `--max-old-space-size=512`. Default: none. */
  execArgv?: readonly string[]
}

/** What a batch handler may give: nothing, or an entry for each job in order, where an `Error` fails that job alone. */
export type BatchResults<Result> = unknown extends Result
  ? unknown
  : readonly (Result | Error | Postponed | PromiseLike<Result | Postponed>)[] | Postponed

export interface BatchSettings {
  readonly run: (jobs: Job[]) => unknown
  readonly size: number
  readonly wait: number
}

export interface ProcessSettings {
  /** A `file:` URL. */
  readonly module: string
  readonly runsPerProcess: number
  readonly execArgv: readonly string[]
}

const handlerRules = {
  weight: check.when<number>(
    (value) => typeof value === 'number' && value > 0 && value <= 1e6,
    'above 0, and at most a million',
  ),
  concurrency: check.integer(1),
}
const handlerOptions = check.options(handlerRules)
const batchOptions = check.options({ ...handlerRules, size: check.integer(1, 10_000), wait: check.duration(0, HOUR) })
const processOptions = check.options({
  ...handlerRules,
  runsPerProcess: check.integer(1),
  execArgv: check.when<string[]>(
    (value) => Array.isArray(value) && value.every((flag) => typeof flag === 'string'),
    'an array of strings',
  ),
})

function moduleRule(value: unknown, name: string): string {
  if (typeof value === 'string' && isAbsolute(value)) return pathToFileURL(value).href
  const href = value instanceof URL ? value.href : value
  if (typeof href === 'string' && href.startsWith('file:') && URL.canParse(href)) return href
  throw check.invalid(name, value, `a file's URL or absolute path, such as new URL('./resize.js', import.meta.url)`)
}

type Binder<Input, Result> = (code: unknown, options: unknown) => Handler<Input, Result>

/** The methods that a queue and a subscription share. */
export function handlerMethods<Input, Result>(
  sourceOf: () => Handler<Input, Result>['source'],
): Record<'handle' | 'handleMany' | 'handleInProcess', Binder<Input, Result>> {
  function bind({ weight = 1, concurrency = Infinity }: HandlerOptions, run?: Handler['run']): Handler<Input, Result> {
    run ??= () => {
      throw new RailError(
        'INVALID_OPTION',
        'This handler cannot be called directly. Give it to a worker, or to runJob.',
      )
    }
    return { kind: 'handler', source: sourceOf(), run, weight, concurrency }
  }

  return {
    handle: (run, given) =>
      bind(handlerOptions(given, 'options'), check.callable<Handler['run']>()(run, 'The handler')),
    handleMany(run, given) {
      const { name, policy } = sourceOf()
      if (policy.delivery === 'at-most-once') {
        const problem = `${show(name)} delivers at most once, and the jobs of a batch that fails must run again`
        throw new RailError('INVALID_OPTION', `${problem}. Use handle, or an ordinary queue.`)
      }
      const { size = 100, wait = 100, ...options } = batchOptions(given, 'options')
      return {
        ...bind(options),
        batch: { run: check.callable<BatchSettings['run']>()(run, 'The handler'), size, wait },
      }
    },
    handleInProcess(module, given) {
      const { runsPerProcess = 1000, execArgv = [], ...options } = processOptions(given, 'options')
      return {
        ...bind(options),
        process: { module: moduleRule(module, `The handler's module`), runsPerProcess, execArgv },
      }
    },
  }
}
