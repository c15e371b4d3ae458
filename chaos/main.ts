// The full chaos run, with the default timings. It prints what it found, and fails if anything is amiss.

import { randomInt } from 'node:crypto'
import { Command } from 'commander'
import * as check from '../src/model/check.ts'
import { runChaos } from './run.ts'

const SHOWN = 10

const { seed, jobs } = new Command('npm run chaos --')
  .option(
    '--seed <number>',
    'picks the faults',
    (text) => check.integer(0)(Number(text), '--seed'),
    randomInt(1_000_000),
  )
  .option('--jobs <count>', 'how many to send', (text) => check.integer(1)(Number(text), '--jobs'), 100_000)
  .parse()
  .opts<{ seed: number; jobs: number }>()

console.log(`Sending ${jobs} jobs to 5 worker processes under faults. To repeat these faults: --seed ${seed}`)
let tenths = 0
function onProgress(sent: number): void {
  if (sent * 10 < (tenths + 1) * jobs) return
  tenths++
  console.log(`  ${sent} sent`)
}
const report = await runChaos({ seed, jobs, workers: 5, faultEvery: 1200, onProgress })
const { faults, notices, lost, stuck, unaccounted, runAgain, broken } = report
const { kill, freeze, unexplained } = runAgain

console.log(`
jobs         ${report.jobs}
faults       ${faults.kill} SIGKILL, ${faults.freeze} SIGSTOP, ${faults.cut} cuts, ${faults.restart} server restarts
notices      ${notices.heard} heard, ${notices.gaps} gaps reported
lost         ${lost.length}
stuck        ${stuck}
unaccounted  ${unaccounted}
run again    ${kill + freeze + unexplained.length} (owner killed: ${kill}, owner frozen: ${freeze}, unexplained: ${unexplained.length})
broken       ${broken.length} (orders, limits, keys, notices)
`)
for (const [heading, lines] of Object.entries({ Lost: lost, Unexplained: unexplained, Broken: broken })) {
  for (const line of lines.slice(0, SHOWN)) console.log(`${heading}: ${line}`)
}
if (lost.length + stuck + unaccounted + unexplained.length + broken.length > 0) process.exitCode = 1
