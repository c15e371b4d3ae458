import { expect, test } from 'vitest'
import { defineQueue } from '../../src/index.ts'
import { testRail } from '../../src/testing/index.ts'

test.for(['2000-01-01', '1970-01-02'])('a job runs once with the clock at %s', async (date) => {
  const rail = await testRail({ now: new Date(date) })
  try {
    const jobs = defineQueue<number>('jobs')
    await rail.enqueue(jobs, 1)
    let runs = 0
    const outcome = await rail
      .drain(
        jobs.handle(() => runs++),
        { maxRuns: 50 },
      )
      .catch(String)
    expect({ runs, outcome }).toMatchObject({ runs: 1, outcome: { completed: 1 } })
  } finally {
    await rail.close()
  }
})
