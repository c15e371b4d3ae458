import { fork } from 'node:child_process'
import { once } from 'node:events'
import { rm } from 'node:fs/promises'
import { join } from 'node:path'
import { build } from 'esbuild'
import type { Side, Workload } from '../workloads/workload.ts'
import { COMPILED, entry, OUTPUT, ROOT } from './paths.ts'
import { clearFolders, installPeers } from './peers.ts'
import type { Server } from './server.ts'

const LONGEST_MEASUREMENT_MS = 600_000

/** By side, then round, then figure. */
export type Samples = Record<string, number[][]>

export interface RunOptions {
  rounds: number
  only?: string
  profile?: boolean
}

/** Measured processes run plain JavaScript: a TypeScript loader would slow their closures and stack traces. */
export async function compileEntries(): Promise<void> {
  await rm(COMPILED, { recursive: true, force: true })
  await build({
    entryPoints: [join(ROOT, 'bench/entries/*.ts')],
    outdir: COMPILED,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
    // With no path mapping, 'ticketrail' is the built package.
    tsconfigRaw: {},
  })
}

export function profileFolder(workload: Workload, side: Side): string {
  return join(OUTPUT, 'profiles', workload.name, side.name)
}

async function measure(port: number, workload: Workload, side: Side, profile = false): Promise<number[]> {
  const folder = profileFolder(workload, side)
  if (profile) await rm(folder, { recursive: true, force: true })
  clearFolders()
  const child = fork(entry('measure'), [workload.name, side.name, String(port)], {
    execArgv: profile ? ['--cpu-prof', `--cpu-prof-dir=${folder}`] : [],
    timeout: LONGEST_MEASUREMENT_MS,
  })
  let figures: number[] | undefined
  child.on('message', (message: number[]) => (figures = message))
  await once(child, 'close')
  clearFolders()
  if (!figures) throw new Error(`${side.name} gave no result (${child.signalCode ?? `exit code ${child.exitCode}`}).`)
  return figures
}

export function chosenSides(workload: Workload, only: string | undefined): Side[] {
  return workload.sides.filter(({ name }) => only === undefined || name === only)
}

/** The sides take turns, and a different one goes first in each round. */
export async function runWorkload(server: Server, workload: Workload, options: RunOptions): Promise<Samples> {
  const sides = chosenSides(workload, options.only)
  const samples: Samples = Object.fromEntries(sides.map(({ name }) => [name, []]))
  if (sides.some(({ name }) => name === 'plainjob')) installPeers()
  for (let round = 0; round < options.rounds; round++) {
    for (let turn = 0; turn < sides.length; turn++) {
      const side = sides[(round + turn) % sides.length]!
      const port = await server.reset(workload.conditions)
      samples[side.name]!.push(await measure(port, workload, side, options.profile))
    }
  }
  return samples
}
