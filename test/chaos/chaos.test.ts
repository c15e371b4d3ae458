import { describe, expect, test } from 'vitest'
import { audit, type Evidence } from '../../chaos/audit.ts'
import type { Run } from '../../chaos/journal.ts'
import { runChaos } from '../../chaos/run.ts'

test('a short chaos run loses nothing, and explains every repeat', { timeout: 120_000 }, async () => {
  const report = await runChaos({ seed: 1, jobs: 6000, workers: 4, faultEvery: 450, lease: 2500 })
  expect(report).toMatchObject({ lost: [], stuck: 0, unaccounted: 0, runAgain: { unexplained: [] }, broken: [] })
  expect(Object.values(report.faults)).not.toContain(0)
  expect(report.notices.heard).toBeGreaterThan(0)
})

describe('the audit', () => {
  const run = (queue: string, n: number, startedAt: number, more: Partial<Run> = {}): Run => ({
    queue,
    n,
    startedAt,
    endedAt: startedAt + 10,
    attempt: 1,
    owner: 0,
    enqueuedAt: 0,
    hasSucceeded: true,
    isAccepted: true,
    ...more,
  })
  const check = (runs: Run[], more: Partial<Evidence> = {}) =>
    audit({ promised: new Map(), journals: [{ runs, heard: [] }], outages: [], starts: [], ...more })

  test('finds a job that no run finished, and a duplicate that ran', () => {
    const promised = new Map([['keyed', { jobs: 1, mustRun: new Map([[1, 1]]), mustNotRun: new Set([2]) }]])
    const runs = [run('keyed', 1, 0, { hasSucceeded: false }), run('keyed', 2, 20)]
    expect(check(runs, { promised })).toMatchObject({ lost: ['keyed 1'], broken: [expect.stringContaining('keyed 2')] })
  })

  test('excuses a repeat only by an earlier fault of an owner that had not been answered', () => {
    const repeats = (isAccepted: boolean, owner: number, from: number) =>
      check([run('plain', 1, 0, { isAccepted }), run('plain', 1, 100, { owner: 1 })], {
        outages: [{ kind: 'kill', owner, from, to: Infinity }],
      }).runAgain
    expect(repeats(false, 0, 50)).toEqual({ kill: 1, freeze: 0, unexplained: [] })
    for (const found of [repeats(true, 0, 50), repeats(false, 2, 50), repeats(false, 0, 150)])
      expect(found.unexplained).toHaveLength(1)
  })

  const group = { group: 'a' }
  const burst = (queue: string, length: number) => Array.from({ length }, (_, at) => ({ queue, ...group, at }))
  test.for<[string, Run[], Partial<Evidence>?]>([
    ['ordered, a, had 1 after 2', [run('ordered', 2, 0, group), run('ordered', 1, 20, group)]],
    ['ordered, a, ran 1, 2 at once', [1, 2].map((n) => run('ordered', n, n, group))],
    ['grouped, a, ran 1, 2, 3 at once', [1, 2, 3].map((n) => run('grouped', n, n, group))],
    ['limited ran 1, 2, 3, 4 at once', [1, 2, 3, 4].map((n) => run('limited', n, n))],
    ['keyed, k, ran 1, 2 at once', [1, 2].map((n) => run('keyed', n, n, { key: 'k' }))],
    ['limited started 13 jobs in 12 ms', [], { starts: burst('limited', 13) }],
    ['grouped, a, started 9 jobs in 8 ms', [], { starts: burst('grouped', 9) }],
    [`the inbox's enqueue times had 0 after 5`, [run('pushed', 1, 0, { enqueuedAt: 5 }), run('pushed', 2, 0)]],
    [
      'process 0 heard notice 7 after 5, with no call of onGap',
      [],
      { journals: [{ runs: [], heard: [1, 'gap', 5, 5, 7] }] },
    ],
  ])('reports that %s', ([message, runs, more]) => {
    expect(check(runs, more).broken).toEqual([message])
  })
})
