// An inbox in a process of its own. With `dieAt`, it kills itself in the middle of a batch: while it is 'reading' the
// items, or once they are 'enqueued' and before it has removed them.
import { connect, defineQueue } from '../../dist/index.js'

const { connection, list, dieAt } = JSON.parse(process.argv[2])
const die = () => process.kill(process.pid, 'SIGKILL')
process.on('disconnect', die)

const validate = (value) => (dieAt === 'reading' && value.n % 1000 === 500 ? die() : { value })
const rail = connect(connection)
if (dieAt === 'enqueued') {
  const change = rail.store.change.bind(rail.store)
  rail.store.change = (...args) => change(...args).then(die)
}
rail.inbox(list, { email: defineQueue('emails', { schema: { '~standard': { version: 1, validate } } }) })
