// A worker in a process of its own, on the built package. Each job's data tells the handler what to do:
//
//   { sleep: ms }    wait, or until aborted       { spin: ms }     keep the event loop busy
//   { block: ms }    block the event loop, using no CPU
//   { hold: true }   wait for the message 'release', even if aborted
//   { crash: true }  SIGKILL this process         { fail: true }   throw
//   { child: true }  first begin a child that nobody runs
//   { on: id }       do these only in the worker with this `id`; any other completes the job at once
//
// It reports ready, started, aborted, finished (the handler returned), completed, attemptFailed, dead, error and
// stopped. SIGTERM closes the rail, after which the process must end by itself.
import { setTimeout as sleep } from 'node:timers/promises'
import { connect, defineQueue, typed } from '../../dist/index.js'

const { connection, queues, schedules = {}, options, grace, clockOffset } = JSON.parse(process.argv[2])
const report = (type, fields) => new Promise((sent) => process.send({ type, ...fields }, sent))

if (clockOffset) (await import('./wrong-clock.js')).shiftClock(clockOffset)

let release
const released = new Promise((resolve) => (release = resolve))
process.on('message', (message) => message === 'release' && release())
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'))
process.channel.unref()

async function handler(job) {
  const about = { id: job.id, queue: job.queue, attempt: job.attempt, dueAt: +job.dueAt, data: job.data }
  job.signal.addEventListener('abort', () => report('aborted', { ...about, code: job.signal.reason?.code }))
  await report('started', about)
  const plan = job.data?.on === undefined || job.data.on === options?.id ? (job.data ?? {}) : {}
  if (plan.child) void job.child('child', defineQueue('unserved'), null)
  if (plan.sleep) await sleep(plan.sleep, undefined, { signal: job.signal })
  if (plan.hold) await released
  if (plan.spin) for (const end = performance.now() + plan.spin; performance.now() < end;);
  if (plan.block) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, plan.block)
  if (plan.crash) process.kill(process.pid, 'SIGKILL')
  if (plan.fail) throw new Error('failed as planned')
  void report('finished', about)
  return options?.id ?? process.pid
}

const rail = connect(connection)
const handlers = Object.entries(queues).map(([name, policy]) =>
  defineQueue(name, { result: typed(), ...policy }).handle(handler),
)
for (const [name, timing] of Object.entries(schedules)) await rail.schedule(handlers[0].source, name, timing)
const worker = rail.work(handlers, options)
for (const type of ['completed', 'attemptFailed', 'dead']) {
  worker.on(type, ({ id }) => void report(type, { id }))
}
worker.on('error', (error) => void report('error', { code: error.code, message: error.message }))
process.once('SIGTERM', () => void rail.close({ grace }).then(() => report('stopped')))

while (!worker.healthy) await sleep(5, undefined, { ref: false })
void report('ready')
