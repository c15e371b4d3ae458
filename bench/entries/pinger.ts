// A thread that pings the server every millisecond, so that its waits are the server's and not a busy event loop's.
// Each message is answered with the longest wait since the one before.
import { setTimeout as sleep } from 'node:timers/promises'
import { parentPort, workerData } from 'node:worker_threads'
import { repeat } from '../contenders/bare.ts'
import { timed } from '../harness/clock.ts'

let longest = 0
let asked = false
parentPort!.on('message', () => (asked = true))

await repeat(workerData as number, async (redis) => {
  longest = Math.max(longest, await timed(() => redis.ping()))
  if (asked) {
    parentPort!.postMessage(longest)
    asked = false
    longest = 0
  }
  await sleep(1)
})
