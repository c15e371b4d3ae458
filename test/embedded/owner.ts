// Starts an embedded server and reports it. With `stay`, lives until it is killed; without, has nothing left to do.
import { startEmbedded } from '../../src/redis/embedded.ts'

const { folder, stay } = JSON.parse(process.argv[2]!)
void startEmbedded(folder).then(({ socket }) => {
  process.send!({ type: 'started', socket })
  if (stay) process.on('message', () => {})
})
