import * as check from '../model/check.ts'
import { encode } from '../model/codec.ts'
import { RailError, show } from '../model/errors.ts'
import { parse } from '../model/schema.ts'
import { jobRefRule, label } from '../model/sending.ts'
import { MAX_MESSAGES, MAX_VALUE_BYTES, type Message, messageNameRule, messageRule } from '../model/workflow.ts'
import type { Overrun } from '../protocol/calls/workflows.ts'
import type { Store } from '../store/store.ts'
import { sendMessage, wakeJob } from '../store/workflows.ts'

const sendOptions = check.options({ key: label })

/** Sends messages. Those to one job arrive in the order that they were sent, even if the sender awaits none of them. */
export class Messenger {
  readonly #store: Store
  /** The latest send that has not ended, by its queue and job. */
  readonly #latest = new Map<string, Promise<unknown>>()

  constructor(store: Store) {
    this.#store = store
  }

  /** A `message` that is only a name has no schema here, so the job's worker parses the data. */
  async send(
    queue: string,
    job: unknown,
    message: Message | string,
    data: unknown,
    options: unknown,
  ): Promise<boolean> {
    const target = jobRefRule(job, 'The job')
    const isUnparsed = typeof message === 'string'
    const { name, schema } = isUnparsed
      ? { name: messageNameRule(message, `The message's name`), schema: undefined }
      : messageRule(message, 'The third argument')
    const { key } = sendOptions(options, 'options')
    const address = JSON.stringify([queue, ...target])
    const encoding = parse(schema, data, 'data', name).then(({ value }) => encode(value, 'data', MAX_VALUE_BYTES))
    const earlier = this.#latest.get(address)
    const sending = Promise.all([encoding, earlier]).then(([text]) =>
      sendMessage(this.#store, queue, target, { name, key, isUnparsed, data: text }),
    )
    const done: Promise<unknown> = Promise.allSettled([earlier, sending]).then(
      () => this.#latest.get(address) === done && this.#latest.delete(address),
    )
    this.#latest.set(address, done)
    const answer = await sending
    if (answer === 'unread') {
      const problem = `No worker of ${show(queue)} has read that event yet, so it has no job to keep the message ${show(name)}`
      throw new RailError('NOT_SENT', `${problem}. Send it again once the job has started.`)
    }
    if (answer !== 'full') return answer === 'sent'
    const limit = `A job holds at most ${MAX_MESSAGES} messages that it has not received, of 8 MiB in all`
    throw new RailError('TOO_LARGE', `The job has no room for the message ${show(name)}. ${limit}. Send it later.`)
  }

  wake(queue: string, overrun: Overrun): Promise<boolean> {
    return wakeJob(this.#store, queue, overrun)
  }

  /** Resolves when the sends in flight have ended. */
  async flush(): Promise<void> {
    await Promise.all(this.#latest.values())
  }
}
