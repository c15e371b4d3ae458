// One process of a crew: see harness/crew.ts.
import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { open } from '../contenders/contender.ts'
import { now } from '../harness/clock.ts'
import type { Shift, ShiftReport } from '../harness/crew.ts'
import { scatter } from '../harness/statistics.ts'
import { Tally } from '../harness/tally.ts'

async function work({ spec, count, concurrency, handlerMs }: Shift): Promise<ShiftReport> {
  const told = once(process, 'message')
  const tally = new Tally(count)
  let last = 0
  let peakBytes = 0
  const queue = await open(spec)
  const stop = await queue.work(({ n }) => {
    tally.mark(n)
    // No process knows which of its runs will be its last.
    last = now()
    return handlerMs && sleep(Math.round(handlerMs[0] + scatter(n) * (handlerMs[1] - handlerMs[0])))
  }, concurrency)
  const reporting = setInterval(() => {
    peakBytes = Math.max(peakBytes, process.memoryUsage.rss())
    process.send!(tally.total)
  }, 25)
  await told
  clearInterval(reporting)
  await stop()
  await queue.close()
  return { runs: tally.runs, first: tally.first, last, peakBytes }
}

process.on('disconnect', () => process.exit())
process.on('message', (order: Shift | 'stop') => {
  if (order !== 'stop') void work(order).then((report) => process.send!(report))
})
process.send!('ready')
