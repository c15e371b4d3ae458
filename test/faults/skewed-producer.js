import { shiftClock } from '../support/wrong-clock.js'

const { url, prefix, clockOffset, delay, data } = JSON.parse(process.argv[2])
shiftClock(clockOffset)
const { connect, defineQueue } = await import('../../dist/index.js')

// More than one worker has slots for, so that both take some.
const items = Array.from({ length: 15 }, () => ({ data, delay }))
const sent = await connect(url, { prefix }).enqueueMany(defineQueue('jobs'), items)
process.send({ type: 'enqueued', ids: sent.map(({ id }) => id) })
