import { expect, test } from 'vitest'
import { runChaos } from '../../chaos/run.ts'

test('a short chaos run on a folder loses nothing, and explains every repeat', { timeout: 300_000 }, async () => {
  const length = { jobs: 4000 }
  const report = await runChaos({
    seed: 1,
    topology: 'folder',
    length,
    bulk: 1,
    workers: 4,
    faultEvery: 400,
    lease: 2500,
  })
  const none = { examples: [] }
  expect(report).toMatchObject({ lost: none, stuck: 0, unaccounted: 0, unexplained: none, broken: none })
  const { kill, deploy, freeze, 'folder locked': locked } = report.faults
  expect([kill, deploy, freeze, locked]).not.toContain(0)
})
