import { randomInt } from 'node:crypto'
import { createSocket } from 'node:dgram'
import { once } from 'node:events'
import { createServer } from 'node:net'

/**
 * A loopback port that nothing listens on. It lies below the range that the system hands to outgoing connections, so
 * none of those takes it while a server restarts, and so does a Cluster node's bus port, which is 10,000 higher.
 * A UDP socket on the same number reserves it while this process lives, so that no other test is given it too.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(12_000, 22_000)
    const reservation = createSocket('udp4').unref()
    const probe = createServer()
    try {
      await once(reservation.bind(port, '127.0.0.1'), 'listening')
      await once(probe.listen(port, '127.0.0.1'), 'listening')
    } catch (error) {
      reservation.close()
      if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') continue
      throw error
    }
    await once(probe.close(), 'close')
    return port
  }
}
