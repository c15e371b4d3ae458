// Under `redact`, a search reads each job here, at a small part of the cost of redacting it whole. What it reads must be
// just what redaction.ts leaves of the job: a count would otherwise confirm a guess at a hidden value.
//
// The time taken could confirm one too. So the server sends every job, and the work here does not depend on the search.

import type { Searched } from '../admin/search.ts'
import type { ErrorInfo } from '../model/errors.ts'
import { REDACTED } from '../model/tag.ts'
import type { Tagged } from '../model/tagged.ts'
import { parseTimed } from '../protocol/details.ts'
import { parseJournal } from '../protocol/journal.ts'
import type { Glance } from '../store/glances.ts'
import { type Censor, mapTexts, type Part } from './censor.ts'
import { ANOTHER_JOB_FAILED } from './redaction.ts'
import { Secrets } from './secrets.ts'

const MOST_STACKS = 200
/** It stands between two texts, and no secret spans it. */
const BETWEEN = '\0'

type Change = (text: string) => string

function mapError({ name, message, code, cause }: ErrorInfo, change: Change): ErrorInfo {
  return {
    name: change(name),
    message: change(message),
    code: code && change(code),
    cause: cause && mapError(cause, change),
  }
}

/** One job on its way through the screen. */
class Screening {
  readonly #secrets = new Secrets()
  readonly #censor: Censor
  readonly #queue: string
  /** Every name and text of the data, once it has been censored. */
  #texts = ''
  #hasSecretNumber = false

  constructor(censor: Censor, queue: string) {
    this.#censor = censor
    this.#queue = queue
  }

  /** A search does not read the text, but it may say what to hide. */
  learnFromText(text: string): string {
    return this.#censor.text(text, this.#secrets)
  }

  learnFromError(error: ErrorInfo | undefined): void {
    if (!error || error.code === 'JOB_FAILED') return
    for (const text of [error.name, error.message, error.code, error.stack]) if (text) this.learnFromText(text)
    for (const member of error.errors ?? []) this.learnFromError(member)
    this.learnFromError(error.cause)
  }

  learnFromDetails(details: Glance['details']): void {
    let hasJournal = false
    for (const [field, stored] of details) {
      if (field === 'result') this.#value(stored, 'result')
      else if (field === 'progress') this.#value(parseTimed(stored).text, 'progress')
      else if (field === 'resultError') this.learnFromError(JSON.parse(stored) as ErrorInfo)
      else if (field.startsWith('run:')) this.learnFromError((JSON.parse(stored) as { error?: ErrorInfo }).error)
      else if (field.startsWith('log:')) this.learnFromText(parseTimed(stored).text)
      else hasJournal ||= field !== 'data'
    }
    if (hasJournal) this.#learnFromJournal(details)
  }

  /** Call it once all else has been learnt. */
  show({ id, parent, key, group, schedule, data, error }: Glance): Searched {
    const censored: Searched = {
      id,
      parent,
      key: key && this.learnFromText(key),
      group: group && this.learnFromText(group),
      schedule: schedule && this.learnFromText(schedule),
      error: error && this.#error(error),
      data: this.#value(data, 'data'),
    }
    if (this.#secrets.isEmpty) return censored
    this.#gather(censored.data)
    // Most often it is the error that quotes a secret, and the data can stay as it is.
    return this.#scrub(censored, this.#hasSecretNumber || this.#secrets.mayBeIn(this.#texts))
  }

  #learnFromJournal(details: Glance['details']): void {
    const { steps, waits, checkpoint, facts } = parseJournal({ now: 0, signals: 0, fields: [...details] })
    for (const [name, { text }] of steps) {
      this.learnFromText(name)
      this.#value(text, 'step')
    }
    for (const [name, { record, text }] of waits) {
      this.learnFromText(name)
      if (record.message !== undefined) this.learnFromText(record.message)
      if (text !== '') this.#value(text, 'data')
    }
    for (const { name, text } of facts.messages) {
      this.learnFromText(name)
      this.#value(text, 'data')
    }
    if (checkpoint !== undefined) this.#value(checkpoint, 'checkpoint')
  }

  #value(stored: string, part: Part): Tagged {
    return this.#censor.stored(stored, { queue: this.#queue, part }, this.#secrets)
  }

  #error({ name, message, code, cause }: ErrorInfo): ErrorInfo {
    if (code !== 'JOB_FAILED') {
      return {
        name: this.learnFromText(name),
        message: this.learnFromText(message),
        code: code && this.learnFromText(code),
        cause: cause && this.#error(cause),
      }
    }
    return { name, code, message: ANOTHER_JOB_FAILED + REDACTED }
  }

  #gather(value: Tagged): void {
    if (typeof value === 'string') this.#texts += value + BETWEEN
    else if (typeof value === 'number') this.#hasSecretNumber ||= this.#secrets.hasNumber(value)
    else if (Array.isArray(value)) for (const item of value) this.#gather(item)
    else if (typeof value === 'object' && value !== null) {
      for (const name of Object.keys(value)) {
        this.#texts += name + BETWEEN
        this.#gather((value as Record<string, Tagged>)[name]!)
      }
    }
  }

  #scrub({ id, parent, key, group, schedule, data, error }: Searched, scrubsData: boolean): Searched {
    const scrub: Change = (text) => this.#secrets.scrub(text)
    return {
      id,
      parent,
      key: key && scrub(key),
      group: group && scrub(group),
      schedule: schedule && scrub(schedule),
      error: error && mapError(error, scrub),
      data: scrubsData
        ? mapTexts(data, scrub, (number) => (this.#secrets.hasNumber(number) ? REDACTED : number))
        : data,
    }
  }
}

export class Screen {
  readonly #censor: Censor
  /** Many jobs share a stack. These have nothing to hide. */
  readonly #harmless = new Set<string>()

  constructor(censor: Censor) {
    this.#censor = censor
  }

  show(job: Glance, queue: string): Searched {
    const screening = new Screening(this.#censor, queue)
    if (job.details.length > 0) screening.learnFromDetails(job.details)
    for (const error of job.failures.errors)
      if (error !== job.error || error.errors || error.cause) screening.learnFromError(error)
    for (const stack of job.failures.stacks) {
      if (this.#harmless.has(stack) || screening.learnFromText(stack) !== stack) continue
      if (this.#harmless.size === MOST_STACKS) this.#harmless.clear()
      this.#harmless.add(stack)
    }
    return screening.show(job)
  }
}
