// Compares what the workers did with what was promised. It reads no server.

import type { Promised } from './feeder.ts'
import type { Outage } from './fleet.ts'
import type { Journal, Run } from './journal.ts'
import { pushed, sources } from './workload.ts'

export interface Evidence {
  promised: Map<string, Promised>
  journals: Journal[]
  outages: Outage[]
  /** For the queues with a rate: when the server started each job that completed. */
  starts: { queue: string; group: string | undefined; at: number }[]
}

export interface Findings {
  /** Jobs that no handler finished. */
  lost: string[]
  /** Runs beyond one for each attempt, by what had become of the other run's owner. */
  runAgain: { kill: number; freeze: number; unexplained: string[] }
  /** Orders, limits, keys and notices that were not kept. */
  broken: string[]
}

/** A process that has just woken may start jobs that it no longer owns, until its next call is answered. */
const WAKING = 3000

function groupBy<T>(items: T[], nameOf: (item: T) => string | undefined): Map<string, T[]> {
  const groups = new Map<string, T[]>()
  for (const item of items) {
    const name = nameOf(item)
    if (name === undefined) continue
    if (!groups.has(name)) groups.set(name, [])
    groups.get(name)!.push(item)
  }
  return groups
}

/** The earliest outage that may have cost this run its job. */
function interruption(run: Run, outages: Outage[], before: number): Outage | undefined {
  if (run.isAccepted) return undefined
  return outages.find(({ owner, from, to }) => owner === run.owner && from <= before && run.startedAt <= to + WAKING)
}

function explainRepeats(runs: Run[], outages: Outage[]): Findings['runAgain'] {
  const again: Findings['runAgain'] = { kill: 0, freeze: 0, unexplained: [] }
  for (const [name, copies] of groupBy(runs, ({ queue, n, attempt }) => `${queue} ${n}, attempt ${attempt}`)) {
    const causes = copies.flatMap((run) => interruption(run, outages, copies.at(-1)!.startedAt) ?? [])
    for (let repeat = 0; repeat < copies.length - 1; repeat++) {
      const cause = causes[repeat]
      if (cause) again[cause.kind]++
      else again.unexplained.push(`${name} ran in processes ${copies.map(({ owner }) => owner).join(' and ')}`)
    }
  }
  return again
}

/** The runs, each cut to the time in which it surely owned its job. */
function ownedSpans(runs: Run[], outages: Outage[]): Run[] {
  return runs.flatMap((run) => {
    const endedAt = Math.min(run.endedAt ?? Infinity, interruption(run, outages, Infinity)?.from ?? Infinity)
    return endedAt < run.startedAt ? [] : { ...run, endedAt }
  })
}

function* overlaps(runs: Run[], limit: number, nameOf: (run: Run) => string | undefined): Generator<string> {
  for (const [name, group] of groupBy(runs, nameOf)) {
    let running: Run[] = []
    for (const run of group) {
      running = [...running.filter(({ endedAt }) => endedAt! > run.startedAt), run]
      if (running.length > limit) yield `${name} ran ${running.map(({ n }) => n).join(', ')} at once`
    }
  }
}

function* disorders(name: string, values: number[]): Generator<string> {
  for (let at = 1; at < values.length; at++) {
    if (values[at]! < values[at - 1]!) yield `${name} had ${values[at]} after ${values[at - 1]}`
  }
}

function* excesses(name: string, starts: { at: number }[], rate?: { limit: number; per: number }): Generator<string> {
  if (!rate) return
  const times = starts.map(({ at }) => at).sort((a, b) => a - b)
  for (let at = rate.limit; at < times.length; at++) {
    const span = times[at]! - times[at - rate.limit]!
    if (span < rate.per) yield `${name} started ${rate.limit + 1} jobs in ${span} ms`
  }
}

function* brokenPolicies(spans: Run[], allStarts: Evidence['starts']): Generator<string> {
  for (const { name, policy } of sources) {
    const runs = spans.filter(({ queue }) => queue === name)
    const starts = allStarts.filter(({ queue }) => queue === name)
    const { ordered, concurrency = Infinity, rate } = policy.groups ?? {}
    const groupOf = ({ group }: { group?: string }): string | undefined => group && `${name}, ${group},`
    yield* overlaps(runs, 1, ({ key }) => key && `${name}, ${key},`)
    yield* overlaps(runs, ordered ? 1 : concurrency, groupOf)
    yield* overlaps(runs, policy.globalConcurrency ?? Infinity, () => name)
    yield* excesses(name, starts, policy.rate)
    for (const [group, own] of groupBy(starts, groupOf)) yield* excesses(group, own, rate)
    if (!ordered) continue
    for (const [group, own] of groupBy(runs, groupOf))
      yield* disorders(
        group,
        own.map(({ n }) => n),
      )
  }
}

function* silentGaps(journals: Journal[]): Generator<string> {
  for (const [owner, { heard }] of journals.entries()) {
    for (const [at, notice] of heard.entries()) {
      const last = heard[at - 1]
      // A broadcast whose reply was lost is heard twice.
      if (typeof last === 'number' && notice !== 'gap' && notice !== last && notice !== last + 1)
        yield `process ${owner} heard notice ${notice} after ${last}, with no call of onGap`
    }
  }
}

export function audit({ promised, journals, outages, starts }: Evidence): Findings {
  const runs = journals.flatMap((journal) => journal.runs).sort((a, b) => a.startedAt - b.startedAt)
  const succeeded = new Set(runs.filter((run) => run.hasSucceeded).map(({ queue, n }) => `${queue} ${n}`))
  const wanted = [...promised].flatMap(([queue, { mustRun }]) => Array.from(mustRun.values(), (n) => `${queue} ${n}`))
  const duplicates = runs.filter(({ queue, n }) => promised.get(queue)?.mustNotRun.has(n))
  const fromInbox = runs.filter(({ queue }) => queue === pushed.name).sort((a, b) => a.n - b.n)
  return {
    lost: wanted.filter((job) => !succeeded.has(job)),
    runAgain: explainRepeats(runs, outages),
    broken: [
      ...duplicates.map(({ queue, n }) => `${queue} ${n} ran, though it was a duplicate`),
      ...brokenPolicies(ownedSpans(runs, outages), starts),
      ...disorders(
        `the inbox's enqueue times`,
        fromInbox.map(({ enqueuedAt }) => enqueuedAt),
      ),
      ...silentGaps(journals),
    ],
  }
}
