// One worker process of a chaos run: it works every queue, drains the inbox and listens to the channel.

import { setTimeout as sleep } from 'node:timers/promises'
import { connect, type Job } from '../src/index.ts'
import { openJournal } from './journal.ts'
import { INBOX, notices, pushed, sources, type Work } from './workload.ts'

export interface WorkerInput {
  url: string
  id: string
  lease: number | undefined
  journal: string
}

const { url, id, lease, journal } = JSON.parse(process.argv[2]!) as WorkerInput
const note = openJournal(journal)
const runs = new WeakMap<Job, number>()
let started = 0

async function handle(job: Job<Work>): Promise<void> {
  const { queue, attempt, key, group, data } = job
  const run = started++
  runs.set(job, run)
  note({ type: 'start', run, queue, n: data.n, attempt, key, group, enqueuedAt: job.enqueuedAt.getTime() })
  await sleep((data.n * 7) % 30)
  const fails = data.n % 50 === 7 && attempt === 1
  note({ type: fails ? 'threw' : 'returned', run })
  if (fails) throw new Error('This attempt was meant to fail')
}

function noteAccepted(job: Job): void {
  note({ type: 'accepted', run: runs.get(job)! })
}

process.on('disconnect', () => process.exit(1))
const rail = connect(url)
rail
  .work(
    sources.map((source) => source.handle(handle)),
    { id, lease, concurrency: 30 },
  )
  .on('completed', noteAccepted)
  .on('attemptFailed', noteAccepted)
rail.inbox(INBOX, { push: pushed })

function listen(): void {
  rail
    .listen(notices, (notice) => note({ type: 'heard', notice }), { onGap: () => note({ type: 'gap' }) })
    .catch(listen)
}
listen()
