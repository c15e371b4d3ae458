import { createRequire } from 'node:module'
import { resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { statSync } from 'node:fs'
import * as check from '../model/check.ts'
import { type Handler, handlerRule } from '../model/definitions.ts'
import { toError } from '../model/errors.ts'
import type { WorkerOptions } from '../worker/options.ts'
import { usageError } from './failure.ts'

export interface WorkerModule {
  handlers: Handler[]
  options?: WorkerOptions
}

const moduleFields = check.options({
  handlers: (value, name) => [value].flat().map((each, at) => handlerRule(each, `${name}[${at}]`)),
  options: check.when<WorkerOptions>(check.isRecord, 'an object'),
})

function findTsx(from: string): string | undefined {
  try {
    return createRequire(from).resolve('tsx')
  } catch {
    return undefined
  }
}

/** A project that has tsx may rely on what Node's own support lacks, such as enums and path aliases, so tsx goes first. */
async function enableTypeScript(path: string, shown: string): Promise<void> {
  const tsx = findTsx(path) ?? findTsx(resolve('package.json'))
  if (tsx) await import(pathToFileURL(tsx).href)
  else if (!(process.features as { typescript?: unknown }).typescript) {
    const remedy = 'Run `npm install --save-dev tsx`, use Node 22.18 or later, or name the compiled file'
    throw usageError(`${shown} is TypeScript, which Node ${process.versions.node} cannot load by itself. ${remedy}.`)
  }
}

/** The module may import another copy of this package, so its handlers are known by their shape, not their class. */
export async function loadWorkerModule(file: string): Promise<WorkerModule> {
  const path = resolve(file)
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) throw usageError(`There is no file at ${path}.`)
  if (/\.[cm]?tsx?$/.test(path)) await enableTypeScript(path, file)

  let exported: unknown
  try {
    exported = ((await import(pathToFileURL(path).href)) as { default?: unknown }).default
  } catch (thrown) {
    const { name, message, stack = '' } = toError(thrown)
    const place = stack.split('\n').find((line) => /^\s+at .*:\d+/.test(line) && !/node:|node_modules/.test(line))
    throw usageError(
      `${file} failed to load. ${name}: ${message.replace(/\s*\n\s*/g, ' ')}${place ? ` (${place.trim()})` : ''}`,
    )
  }
  // CommonJS that was compiled from `export default` has it one level down.
  if (check.isRecord(exported) && 'default' in exported) exported = exported.default
  const { handlers, options } =
    check.isRecord(exported) && 'handlers' in exported ? moduleFields(exported, 'default') : {}
  if (!handlers)
    throw usageError(`${file} must end with: export default { handlers: [queue.handle(…)], options: { … } }`)
  return { handlers, options }
}
