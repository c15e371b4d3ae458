// Checks the books of a run whose queues have drained.

import type { Rail } from '../src/index.ts'
import { scanJobs } from '../src/store/operating.ts'
import { audit, excesses, groupBy, type Outage, type Start } from './audit.ts'
import type { Feeder } from './feeder.ts'
import { readStretch, ROUNDS_IN_STRETCH, type Run } from './journal.ts'
import { RELEASES } from './workload.ts'
import { allSources, workloads } from './workloads/index.ts'

const SHOWN_OF_A_KIND = 3

/** How many there are of something that must not happen, and the first few of each kind. */
class Tally {
  count = 0
  readonly examples: string[] = []
  readonly #byKind = new Map<string, number>()

  add(lines: Iterable<string>): void {
    for (const line of lines) {
      const kind = line.replace(/[\d., ]+/g, ' ')
      const earlier = this.#byKind.get(kind) ?? 0
      this.#byKind.set(kind, earlier + 1)
      if (earlier < SHOWN_OF_A_KIND) this.examples.push(line)
      this.count++
    }
  }
}

export interface Books {
  lost: Tally
  /** Runs beyond one for each attempt, by the fault that had hit the other run. */
  explained: Record<Outage['kind'], number>
  unexplained: Tally
  broken: Tally
}

export function auditJournals(journals: string, rounds: number, outages: Outage[]): Books {
  const explained = { kill: 0, freeze: 0, partition: 0, failover: 0 }
  const books: Books = { lost: new Tally(), explained, unexplained: new Tally(), broken: new Tally() }
  let earlier: Run[] = []
  let known = new Set<string>()
  for (let number = 0; number * ROUNDS_IN_STRETCH < rounds; number++) {
    const stretch = readStretch(journals, number)
    const [from, to] = [(earlier[0] ?? stretch.runs[0])?.startedAt ?? 0, stretch.runs.at(-1)?.startedAt ?? Infinity]
    const owners = new Set(earlier.concat(stretch.runs).map(({ owner }) => owner))
    const near = outages.filter((outage) =>
      outage.owner === undefined ? outage.to > from - 60_000 && outage.from < to + 60_000 : owners.has(outage.owner),
    )
    const found = audit({ ...stretch, earlier, outages: near }, workloads)
    books.lost.add(found.lost)
    books.unexplained.add(found.unexplained)
    for (const kind of found.explained) explained[kind]++
    // What lies within the stretch before has been found already.
    books.broken.add(found.broken.filter((line) => !known.has(line)))
    known = new Set(found.broken)
    earlier = stretch.runs
  }
  return books
}

async function readStarts(rail: Rail, queue: string): Promise<Start[]> {
  const starts: Start[] = []
  let cursor = ''
  do {
    const page = await scanJobs(rail.store, queue, { state: 'completed', limit: 1000 }, cursor)
    starts.push(...page.jobs.map(({ metadata, startedAt }) => ({ group: metadata.group, at: startedAt! })))
    cursor = page.cursor
  } while (cursor)
  return starts
}

/** Rates are checked against the server's own start times, and so only as far back as its history goes. */
async function brokenRates(rail: Rail): Promise<string[]> {
  const broken: string[] = []
  for (const [at, { name }] of allSources('old').entries()) {
    const policies = RELEASES.map((release) => allSources(release)[at]!.policy)
    if (!policies.some(({ rate, groups }) => rate ?? groups?.rate)) continue
    const starts = await readStarts(rail, name)
    broken.push(
      ...excesses(
        name,
        starts,
        policies.map(({ rate }) => rate),
      ),
    )
    for (const [group, own] of groupBy(starts, (start) => start.group))
      broken.push(
        ...excesses(
          `${name}, ${group},`,
          own,
          policies.map(({ groups }) => groups?.rate),
        ),
      )
  }
  return broken
}

/** `unaccounted` is what the ledgers cannot account for, and the difference between them and the producer's own count. */
export async function inspectServers(rail: Rail, feeder: Feeder): Promise<{ unaccounted: number; broken: string[] }> {
  const broken = await brokenRates(rail)
  let unaccounted = 0
  for (const source of allSources('old')) {
    const { name, dead, totals, unaccounted: own } = await rail.admin.stats(source)
    const made = feeder.made.get(name) ?? 0
    unaccounted += own + Math.abs(totals.enqueued - made)
    if (own > 0 || totals.enqueued !== made)
      broken.push(`${name} counts ${totals.enqueued} jobs of ${made}, and ${own} unaccounted`)
    if (dead > 0) broken.push(`${name} has ${dead} dead jobs`)
  }
  for (const workload of workloads) broken.push(...((await workload.inspect?.(rail, feeder.rounds)) ?? []))
  return { unaccounted, broken }
}
