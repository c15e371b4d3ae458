// A worker as the first screen of the manual writes it: default options, and no listener for errors.
import { setTimeout as sleep } from 'node:timers/promises'
import { connect, defineQueue } from '../../dist/index.js'

const { url, prefix } = JSON.parse(process.argv[2])
connect(url, { prefix }).work(
  defineQueue('jobs').handle(async ({ id }) => {
    process.send({ type: 'started', id })
    await sleep(2)
  }),
)
process.on('disconnect', () => process.exit(1))
