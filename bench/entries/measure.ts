// One measurement in a process of its own: see harness/runner.ts.
import { WORKLOADS } from '../workloads/index.ts'

const [name, sideName, port] = process.argv.slice(2)
const workload = WORKLOADS.find((each) => each.name === name)!
const side = workload.sides.find((each) => each.name === sideName)!

process.on('disconnect', () => process.exit())
const figures = await side.measure(Number(port))
process.send!(figures, () => process.exit())
