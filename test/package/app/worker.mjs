// For `ticketrail work`. Its one job ends the process, as an orchestrator would.
import { defineQueue } from 'ticketrail'

const greetings = defineQueue('greetings').handle((job) => {
  console.log(`Hello, ${job.data.name}`)
  process.kill(process.pid, 'SIGTERM')
})

export default { handlers: [greetings] }
