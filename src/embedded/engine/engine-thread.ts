// The entry of the engine's thread. The build bundles it into a string, which survives the user's bundler.

import { BroadcastChannel, parentPort, workerData } from 'node:worker_threads'
import type { Answer, EngineSetup, Order, Request, ThreadSetup } from '../messages.ts'
import { Engine } from './engine.ts'
import { Lua } from './lua/runtime.ts'
import { releaseFiles } from './sqlite.ts'

const owner = parentPort!
const tellOwner = (answer: Answer): void => owner.postMessage(answer)
/** It keeps its compiled scripts from one engine to the next. Scripts cannot leave anything else in it. */
const lua = new Lua((workerData as ThreadSetup).interpreter)
let engine: Engine
let otherThreads: BroadcastChannel

function open(setup: EngineSetup): void {
  const channel = (otherThreads = new BroadcastChannel(setup.channel))
  const tellOthers = (answer: Answer): void => channel.postMessage(answer)
  engine = new Engine(setup, lua, tellOwner)
  // The heartbeat calls on this channel. Behind a busy process's other calls, it could miss its lease.
  channel.onmessage = (event) => engine.accept((event as MessageEvent).data as Request, tellOthers, { goesFirst: true })
}

/** If the files cannot be closed in any other way, the thread ends, which closes them. */
async function close(): Promise<void> {
  otherThreads.close()
  await engine.close()
  if (await releaseFiles()) owner.postMessage('closed')
  else owner.close()
}

owner.on('message', (order: Order) => {
  if (order === 'close') void close()
  else if (order === 'end') owner.close()
  else if ('open' in order) open(order.open)
  else engine.accept(order, tellOwner)
})
