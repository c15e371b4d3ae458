import { once } from 'node:events'
import { unescape } from 'node:querystring'
import { setTimeout as sleep } from 'node:timers/promises'
import { plural } from '../../model/counts.ts'
import { formatDuration, MINUTE, SECOND } from '../../model/duration.ts'
import { usageError } from '../failure.ts'

/** `text` is all that Slack needs. Other fields are for programs. */
export interface Post {
  text: string
}

const MAX_WAITING = 1000
const POST_TIMEOUT = 10 * SECOND
const FIRST_PAUSE = 250
const MAX_PAUSE = 30 * SECOND
const MAX_RETRY_AFTER = 5 * MINUTE
/** These refuse the post itself, which would block all the others for ever. Any other failure may pass. */
const HOPELESS = [400, 413, 422]

/** Delivers posts in order, through outages of the receiver. Its URL is a secret, and is in no message. */
export class Webhook {
  readonly #url: URL
  readonly #headers: Record<string, string> = { 'content-type': 'application/json' }
  readonly #warn: (message: string) => void
  readonly #waiting: Post[] = []
  #dropped = 0
  #delivering: Promise<void> | undefined

  constructor(address: string, warn: (message: string) => void) {
    const url = URL.parse(address)
    if (!url || !/^https?:$/.test(url.protocol)) throw usageError('--webhook must be an http:// or https:// URL.')
    // `fetch` refuses a URL with credentials, in a message that quotes it.
    if (url.username || url.password) {
      this.#headers.authorization = `Basic ${Buffer.from(unescape(`${url.username}:${url.password}`)).toString('base64')}`
      url.username = url.password = ''
    }
    this.#url = url
    this.#warn = warn
  }

  /** When too many are waiting, the oldest goes: the newest say how things are now. */
  send(post: Post): void {
    if (this.#waiting.push(post) > MAX_WAITING) {
      this.#waiting.shift()
      this.#dropped++
    }
    this.#delivering ??= this.#deliverAll()
  }

  /** Waits for the posts to be delivered, but not for long. Gives the number that were not. */
  async drain(patience: number): Promise<number> {
    await Promise.race([this.#delivering, once(AbortSignal.timeout(patience), 'abort')])
    return this.#delivering ? this.#waiting.length + this.#dropped + 1 : 0
  }

  async #deliverAll(): Promise<void> {
    while (this.#waiting.length > 0) {
      const dropped = this.#dropped
      this.#dropped = 0
      await this.#deliver(
        dropped > 0
          ? {
              text: `Ticketrail dropped ${plural(dropped, 'alert')}, because too many were waiting for this webhook. Run \`ticketrail health\` to see how things are.`,
            }
          : this.#waiting.shift()!,
      )
    }
    this.#delivering = undefined
  }

  async #deliver(post: Post): Promise<void> {
    for (let tries = 0; ; tries++) {
      let pause = Math.min(FIRST_PAUSE * 2 ** tries, MAX_PAUSE)
      let problem: string
      try {
        const { ok, status, headers, body } = await fetch(this.#url, {
          method: 'POST',
          headers: this.#headers,
          body: JSON.stringify(post),
          // Following one could turn the post into a GET, which succeeds and tells nobody.
          redirect: 'manual',
          signal: AbortSignal.timeout(POST_TIMEOUT),
        })
        void body?.cancel().catch(() => {})
        if (ok) return
        if (HOPELESS.includes(status))
          return this.#warn(`The webhook refused an alert with status ${status}. It is not sent again.`)
        problem = `answered with status ${status}`
        pause = Math.max(pause, Math.min(Number(headers.get('retry-after')) * SECOND || 0, MAX_RETRY_AFTER))
      } catch (error) {
        const { name, cause } = error as Error & { cause?: { code?: string } }
        problem = `cannot be reached (${cause?.code ?? name})`
      }
      this.#warn(`The webhook ${problem}. Trying again in ${formatDuration(pause)}.`)
      await sleep(pause)
    }
  }
}
