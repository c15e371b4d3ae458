import { InvalidArgumentError, Option, program } from 'commander'
import { chosenSides, compileEntries, profileFolder, runWorkload } from './harness/runner.ts'
import { startServer } from './harness/server.ts'
import { writePage } from './report/page.ts'
import { describeSetting, loadResults, saveResult } from './report/results.ts'
import { cellsOf, HEADINGS, rowsOf } from './report/rows.ts'
import { GROUPS, WORKLOADS } from './workloads/index.ts'
import type { Workload } from './workloads/workload.ts'

interface Flags {
  rounds?: number
  only?: string
  profile?: boolean
  list?: boolean
  write?: boolean
}

const ROUNDS = 3
const WIDTHS = [15, 54, 16, 23, 7, 18, 22, 6]

function printLine(cells: string[]): void {
  const padded = cells.map((cell, column) => cell.padEnd(WIDTHS[column] ?? 0))
  console.log(padded.join(' ').trimEnd())
}

function printList(): void {
  for (const { name: group, title, workloads } of GROUPS) {
    console.log(`${group}: ${title}`)
    for (const { name, figures, sides } of workloads) {
      printLine([name, figures[0]!.title, sides.map((side) => side.name).join(', ')])
    }
    console.log()
  }
}

function select(names: string[], only: string | undefined): Workload[] {
  const named = names.flatMap((name) => {
    const found = GROUPS.find((group) => group.name === name)?.workloads ?? WORKLOADS.find((one) => one.name === name)
    if (!found) throw new Error(`No workload or group is named "${name}". See --list.`)
    return found
  })
  const workloads = [...new Set(names.length > 0 ? named : WORKLOADS)]
  const chosen = workloads.filter((workload) => chosenSides(workload, only).length > 0)
  if (chosen.length === 0) throw new Error(`${only} takes part in none of these workloads. See --list.`)
  return chosen
}

/** Returns what went wrong: misses, and workloads that failed. */
async function run(workloads: Workload[], { rounds, only, profile }: Flags): Promise<string[]> {
  await compileEntries()
  const server = await startServer()
  const setting = describeSetting(server.version)
  // Only sides that took turns in one run, at full speed, are saved.
  const whole = !only && !profile
  console.log(`${setting}\n${only ? 'The figures of the other sides are from their last saved run.\n' : ''}`)
  printLine(['Name', ...HEADINGS])

  const faults: string[] = []
  for (const workload of workloads) {
    const { name } = workload
    try {
      const options = { rounds: rounds ?? (profile ? 1 : (workload.rounds ?? ROUNDS)), only, profile }
      const samples = await runWorkload(server, workload, options)
      if (whole) saveResult(name, setting, samples)
      const saved = loadResults()[name]
      for (const row of rowsOf(workload, { ...(saved?.setting === setting && saved.samples), ...samples })) {
        printLine([name, ...cellsOf(row)])
        if (row.met === false) faults.push(`MISS    ${name}: ${row.figure.title}`)
      }
      if (profile) for (const side of chosenSides(workload, only)) console.log(`  ${profileFolder(workload, side)}`)
    } catch (error) {
      if (whole) saveResult(name, setting)
      printLine([name, `FAILED: ${(error as Error).message}`])
      faults.push(`FAILED  ${name}`)
    }
  }
  return faults
}

async function main(names: string[], flags: Flags): Promise<number> {
  if (flags.list) {
    printList()
    return 0
  }
  const faults = flags.write && names.length === 0 ? [] : await run(select(names, flags.only), flags)
  if (flags.write) {
    writePage(loadResults())
    console.log('Wrote docs/performance.md and docs/performance.svg.')
  }
  if (faults.length > 0) console.log(`\n${faults.join('\n')}`)
  return faults.length > 0 ? 1 : 0
}

function parseRounds(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number, 1 or more.')
  return Number(text)
}

const contenders = new Set(WORKLOADS.flatMap(({ sides }) => sides.map(({ name }) => name)))

program
  .name('npm run bench --')
  .argument('[names...]', 'workloads or groups to run (default: all)')
  .option('--rounds <n>', `rounds of each workload (default: ${ROUNDS} for most)`, parseRounds)
  .addOption(new Option('--only <contender>', 'measure one side, and save nothing').choices([...contenders]))
  .option('--profile', 'write a CPU profile of each measured process, and save nothing')
  .option('--list', 'list the groups and workloads')
  .option('--write', 'render the saved results into docs/performance.md; with no names, run nothing first')
  .parse()

try {
  process.exit(await main(program.args, program.opts<Flags>()))
} catch (error) {
  program.error((error as Error).message, { exitCode: 2 })
}
