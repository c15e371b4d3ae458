import type { DeadGroup } from '../admin/dead-groups.ts'
import type { Mask } from '../admin/filter.ts'
import type { Finding, FindingCode } from '../admin/health.ts'
import type { RejectedItem } from '../admin/inboxes.ts'
import type { ScheduleInfo } from '../admin/schedules.ts'
import type { JobInfo, JobSummary } from '../admin/views.ts'
import { isRecord } from '../model/check.ts'
import { clip, type ErrorInfo } from '../model/errors.ts'
import { parseJson } from '../model/json.ts'
import { REDACTED } from '../model/tag.ts'
import { preview, type Tagged } from '../model/tagged.ts'
import { toCensor, type Censor, type Redact } from './censor.ts'
import { markRedacted, redact } from './redaction.ts'
import { Screen } from './screen.ts'

/** A thing as the API shows it: its users' values, which are typed `unknown`, are tagged. */
export type View<T> = unknown extends T
  ? Tagged
  : T extends Date
    ? T
    : T extends object
      ? { [K in keyof T]: View<T[K]> }
      : T

export type JobRow = Omit<JobSummary, 'data'> & { preview: string }
export type JobView = View<JobInfo>
export type ScheduleView = View<ScheduleInfo>
export type RejectedView = Omit<RejectedItem, 'raw'> & { bytes: number }

const PREVIEW = 200
const MAX_ITEM = 10_000

/** For the findings about a queue that quote an error, which cannot be redacted away from its job. */
const WITHOUT_ERRORS: Partial<Record<FindingCode, string>> = {
  failing: 'Many recent attempts failed. Open the delayed and dead jobs to see their errors.',
  'dead-letters': 'Jobs have died. Open them to see their errors, then retry or remove them.',
}

/** What the API shows of each thing that can hold users' data. All redaction happens here. */
export class Views {
  readonly #censor: Censor | undefined

  constructor(option: Redact | undefined) {
    this.#censor = toCensor(option)
  }

  get redacts(): boolean {
    return this.#censor !== undefined
  }

  /** For listings and selections. What has been through it is not redacted again. */
  get mask(): Mask | undefined {
    const censor = this.#censor
    if (!censor) return undefined
    const screen = new Screen(censor)
    return {
      screen: (job, queue) => screen.show(job, queue),
      show: (summary, whole) => {
        const shown = this.job(whole)
        const fields = Object.keys(summary).map((name) => [name, shown[name as keyof JobSummary]])
        return markRedacted(Object.fromEntries(fields) as View<JobSummary>)
      },
    }
  }

  /**
   * Every answer passes through here. What no other method has handled gets its values redacted, and loses whatever could
   * quote a value that is not at hand. `job` is the one that it is about, if any.
   */
  answer(body: unknown, queue: string, job: JobInfo | undefined): unknown {
    if (!job) return redact(body, this.#censor, { queue, isWhole: false })
    return (redact({ job, body }, this.#censor, { queue, isWhole: true, id: job.id }) as { body: unknown }).body
  }

  /** A job in a list: small whatever its size, so without its stack, and with one line of its data. */
  row(job: JobSummary): JobRow {
    const { data, error, ...rest } = this.answer(job, job.queue, undefined) as View<JobSummary>
    return markRedacted({ ...rest, error: error && withoutStack(error), preview: preview(data, PREVIEW) })
  }

  job(job: JobInfo): JobView {
    return redact(job, this.#censor, { queue: job.queue, isWhole: true, id: job.id }) as JobView
  }

  /** Under `redact`, the error shown is that of `example`, the group's job read in full. */
  deadGroup(group: DeadGroup, example: JobInfo | undefined): DeadGroup {
    return example ? { ...group, example: { ...group.example, error: this.job(example).error } } : group
  }

  finding(finding: Finding): Finding {
    if (!this.redacts) return finding
    const general = finding.queue !== undefined && WITHOUT_ERRORS[finding.code]
    // Findings put users' text in double quotes. Those of no queue may pass on a database's message, with any quotes in it.
    const quotation = finding.queue === undefined ? /"[^]*"/ : /(?:shared limit )?"[^"]*"/g
    const hide = (quoted: string): string => (quoted.startsWith('shared limit') ? quoted : REDACTED)
    return { ...finding, message: general || finding.message.replace(quotation, hide) }
  }

  schedule(schedule: ScheduleInfo): ScheduleView {
    return this.#whole(schedule, schedule.queue)
  }

  rejected(inbox: string, { raw, ...rejected }: RejectedItem): RejectedView {
    const shown = { ...rejected, bytes: raw.length }
    if (!this.redacts) return { ...shown, item: clip(rejected.item, MAX_ITEM) }
    const item = objectIn(rejected.item)
    // Without fields there is no telling which part is secret, and the reason quotes the item.
    if (!item) return { ...shown, item: REDACTED, reason: 'It cannot be read as a JSON object.' }
    const { data, reason } = this.#whole({ data: item as unknown, reason: rejected.reason }, inbox)
    return markRedacted({ ...shown, item: preview(data, MAX_ITEM), reason })
  }

  #whole<T>(thing: T, queue: string): View<T> {
    return redact(thing, this.#censor, { queue, isWhole: true }) as View<T>
  }
}

function withoutStack({ name, message, code, cause }: ErrorInfo): ErrorInfo {
  return { name, message, code, cause: cause && withoutStack(cause) }
}

function objectIn(json: string): object | undefined {
  try {
    const value = parseJson(json)
    return isRecord(value) ? value : undefined
  } catch {
    return undefined
  }
}
