import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const ROOT: string = dirname(fileURLToPath(import.meta.resolve('ticketrail/package.json')))

/** Ignored by git: compiled entries, saved results and profiles. */
export const OUTPUT: string = join(ROOT, '.bench')

export const COMPILED: string = join(OUTPUT, 'compiled')

/** A file of bench/entries, as plain Node runs it. */
export function entry(name: 'measure' | 'worker' | 'pinger'): string {
  return join(COMPILED, `${name}.js`)
}
