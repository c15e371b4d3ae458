import { defineQueue, defineTopic } from '../../src/index.ts'
import { expect, test } from '../support/index.ts'
import { numbered } from '../support/jobs.ts'

test('an id with a where is refused, not taken as the id alone', async ({ rail }) => {
  const { id } = await rail.enqueue(defineQueue('jobs'), 0)
  await expect(rail.admin.remove('jobs', { id, where: () => false })).rejects.toThrow('both id and where')
  await expect(rail.admin.retry('jobs', { id, where: () => false })).rejects.toThrow('both id and where')
  expect((await rail.admin.stats('jobs')).waiting).toBe(1)
})

test('a removal that is refused for its options skips no event', async ({ rail }) => {
  const topic = defineTopic('orders')
  const billing = topic.subscription('billing', { from: 'start' })
  await rail.subscribe(billing)
  await rail.publishMany(topic, numbered(3))
  const removal = rail.admin.remove(billing, { state: 'waiting' }, { onprogress: () => {} } as never)
  await expect(removal).rejects.toThrow(`Did you mean 'onProgress'?`)
  expect((await rail.admin.stats(billing)).waiting).toBe(3)
})

test('pages that a where picks from many slices hold each match once, in order', async ({ rail }) => {
  await rail.enqueueMany(defineQueue('jobs'), numbered(2600))
  const where = ({ data }: { data: unknown }) => (data as number) % 100 === 99
  const seen = []
  let cursor: string | undefined
  do {
    const page = await rail.admin.listJobs('jobs', { state: 'waiting', where, limit: 7, cursor })
    seen.push(...page.jobs.map(({ data }) => data))
    cursor = page.cursor
  } while (cursor)
  expect(seen).toEqual(numbered(26).map(({ data }) => data * 100 + 99))
})
