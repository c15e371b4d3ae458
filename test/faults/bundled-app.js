import { connect, defineQueue } from 'ticketrail'

const { url, prefix, lease } = JSON.parse(process.argv[2])
const jobs = defineQueue('jobs')
const rail = connect(url, { prefix })

process.once('message', () => {
  const handler = jobs.handle(({ id, data }) => {
    process.send({ type: 'started', id })
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, data.block)
  })
  rail.work(handler, { lease })
})
process.on('disconnect', () => process.exit(1))
setImmediate(() => process.send({ type: 'imported', open: process.getActiveResourcesInfo() }))
