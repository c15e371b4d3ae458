import type { Producer } from '../client/producer.ts'
import * as check from '../model/check.ts'
import { nameRule, type StartingPoint, startingPointRule } from '../model/definitions.ts'
import type { Override } from '../model/limit.ts'
import { type Enqueued, type EnqueueOptions, enqueueRules, type JobRef, jobRefRule, label } from '../model/sending.ts'
import type { SendOptions } from '../model/workflow.ts'
import { listNames } from '../store/catalogue.ts'
import { setJobPriority } from '../store/managing.ts'
import { cancelJob, releaseKey, rescheduleJob } from '../store/producing.ts'
import { reconcile } from '../store/repairing.ts'
import { forgetOutbox } from '../store/outboxes.ts'
import type { Store } from '../store/store.ts'
import { seek } from '../store/topics.ts'
import { type GroupOptions, type GroupPage, listGroups } from './groups.ts'
import {
  type GroupOption,
  type LimitInfo,
  type LimitTarget,
  listLimits,
  resetLimits,
  setLimits,
  setPause,
} from './limits.ts'
import {
  type BulkOptions,
  count,
  type Counted,
  remove,
  retry,
  type RetryResult,
  type Selection,
  type StateSelection,
} from './bulk.ts'
import { type DeadGroup, listDeadGroups } from './dead-groups.ts'
import { checkHealth, type Health } from './health.ts'
import {
  clearAll,
  clearOne,
  countRejected,
  describeInbox,
  type InboxInfo,
  listRejected,
  type RejectedItem,
} from './inboxes.ts'
import { inspect, type Inspection, type InspectOptions } from './inspect.ts'
import { type JobPage, listJobs, type ListOptions } from './listing.ts'
import { deleteQueue, runAgain } from './managing.ts'
import { type QueueMemory, readMemory } from './memory.ts'
import { listOutboxes, type OutboxInfo } from './outboxes.ts'
import { renderMetrics } from './metrics.ts'
import { existingName, nameOf, notFound, type QueueRef } from './names.ts'
import { countEvents, type EventCounts, replay, skip } from './replay.ts'
import * as schedules from './schedules.ts'
import { describeTopic, type TopicInfo, unsubscribe } from './sources.ts'
import { type QueueStats, readStats } from './stats.ts'
import {
  type Failure,
  listFailures,
  listReadings,
  loadTimings,
  type Minute,
  type Timings,
  toMinutes,
} from './trends.ts'
import type { JobInfo } from './views.ts'
import { listWorkers, type WorkerInfo } from './workers.ts'
import type { ChildPage, TimelinePage } from './workflow-views.ts'
import { getJob, getTimeline, listChildren, type ListChildrenOptions, type PageOptions } from './workflows.ts'

const minuteCount = check.integer(1, 1440)
const timingsOptions = check.options({ minutes: minuteCount })

/** Looks at queues, and operates them. Wherever it takes a queue or a subscription, the name will do. */
export class Admin {
  readonly #store: Store
  readonly #producer: Producer

  /** @internal */
  constructor(store: Store, producer: Producer) {
    this.#store = store
    this.#producer = producer
  }

  /** The names of the queues and subscriptions under this prefix, sorted. */
  queues(): Promise<string[]> {
    return listNames(this.#store, 'queues')
  }

  async stats(queue: QueueRef): Promise<QueueStats> {
    return (await readStats(this.#store, [nameOf(queue)]))[0]!
  }

  /** The stats of every queue and subscription. */
  async overview(): Promise<QueueStats[]> {
    return readStats(this.#store, await this.queues())
  }

  /** What is wrong with any queue or server, each with its cause and remedy. It rejects if it cannot check. */
  health(): Promise<Health> {
    return checkHealth(this.#store)
  }

  /** Every queue's numbers and findings, as Prometheus text. */
  metrics(): Promise<string> {
    return renderMetrics(this.#store)
  }

  /** Any stream's consumer groups, or any list, whoever wrote it. `key` is the whole key, with no prefix added. */
  inspect(key: string, options?: InspectOptions): Promise<Inspection> {
    return inspect(this.#store, key, options)
  }

  /** The last `length` minutes, up to 1,440, oldest first. The last is the current one. */
  async minutes(queue: QueueRef, length = 60): Promise<Minute[]> {
    return toMinutes(await listReadings(this.#store, nameOf(queue), minuteCount(length, 'count') + 1), length)
  }

  /** Histograms of wait and run time, over the last `minutes` (up to 1,440), or else since the queue was created. */
  async timings(queue: QueueRef, options?: { minutes?: number }): Promise<Timings> {
    return loadTimings(this.#store, nameOf(queue), timingsOptions(options, 'options').minutes)
  }

  /** The latest 100 failed attempts, newest first. */
  async failures(queue: QueueRef): Promise<Failure[]> {
    return listFailures(this.#store, nameOf(queue))
  }

  /** The registered workers, and the dead ones that still hold jobs. `gone` adds all that died in the last 15 minutes. */
  workers(options?: { gone?: boolean }): Promise<WorkerInfo[]> {
    return listWorkers(this.#store, options)
  }

  /** A key finds the latest job that had it, for as long as that job is kept. */
  async getJob(queue: QueueRef, job: JobRef): Promise<JobInfo | undefined> {
    return getJob(this.#store, nameOf(queue), job)
  }

  /** A job's steps and waits in the order that they ended, and then the waits that are open. */
  async getTimeline(queue: QueueRef, job: JobRef, options?: PageOptions): Promise<TimelinePage> {
    return getTimeline(this.#store, nameOf(queue), job, options)
  }

  /** A job's children, in the order that it listed them. */
  async listChildren(queue: QueueRef, job: JobRef, options?: ListChildrenOptions): Promise<ChildPage> {
    return listChildren(this.#store, nameOf(queue), job, options)
  }

  /** As `rail.send`, by the message's name. The job's worker parses the data, and sets aside what does not fit. */
  async send(queue: QueueRef, job: JobRef, message: string, data: unknown, options?: SendOptions): Promise<boolean> {
    return this.#producer.messages.send(await existingName(this.#store, queue), job, message, data, options)
  }

  /** Waiting jobs come by priority and age, with those in groups last; delayed ones by due time; finished ones newest first. */
  async listJobs(queue: QueueRef, options: ListOptions): Promise<JobPage> {
    return listJobs(this.#store, nameOf(queue), options)
  }

  /** The dead jobs by kind of error: the 50 commonest kinds. */
  async deadGroups(queue: QueueRef): Promise<DeadGroup[]> {
    return listDeadGroups(this.#store, nameOf(queue))
  }

  /** How many jobs a selection takes. Give the answer's `asOf` to `retry` or `remove`, and they take no more than that. */
  async count(queue: QueueRef, selection: StateSelection, options?: BulkOptions): Promise<Counted> {
    return count(this.#store, await existingName(this.#store, queue), selection, options)
  }

  /** Gives dead jobs fresh attempts. They keep their runs, logs and steps. */
  async retry(queue: QueueRef, selection: Selection, options?: BulkOptions): Promise<RetryResult> {
    return retry(this.#store, await existingName(this.#store, queue), selection, options)
  }

  /** Deletes jobs: the one with an `id`, or those in a `state`, by default the dead. */
  async remove(queue: QueueRef, selection: StateSelection, options?: BulkOptions): Promise<{ removed: number }> {
    return remove(this.#store, await existingName(this.#store, queue), selection, options)
  }

  /** As `rail.cancel`. */
  async cancel(queue: QueueRef, job: JobRef): Promise<boolean> {
    return cancelJob(this.#store, await existingName(this.#store, queue), jobRefRule(job, 'The job'))
  }

  /** Makes a delayed job due now. */
  async runNow(queue: QueueRef, job: JobRef): Promise<boolean> {
    const found = await this.getJob(await existingName(this.#store, queue), job)
    return found?.state === 'delayed' && rescheduleJob(this.#store, found.queue, ['id', found.id], ['delay', 0])
  }

  /** True if a delayed, waiting or suspended job was given the priority. It keeps its order of arrival. */
  async setPriority(queue: QueueRef, job: JobRef, priority: number): Promise<boolean> {
    const [ref, checked] = [jobRefRule(job, 'The job'), enqueueRules.priority(priority, 'The priority')]
    return setJobPriority(this.#store, await existingName(this.#store, queue), ref, checked)
  }

  /** Adds a copy of a completed, dead, cancelled or expired job. It is a `duplicate` if another job has the key. */
  async runAgain(queue: QueueRef, job: { id: string }): Promise<Enqueued> {
    return runAgain(this.#store, await existingName(this.#store, queue), job)
  }

  /** Deletes a queue with its jobs, schedules and metrics. It refuses while the queue has workers. */
  async deleteQueue(queue: QueueRef): Promise<{ removed: number }> {
    return deleteQueue(this.#store, this.#producer, await existingName(this.#store, queue))
  }

  /** Estimates the server's memory that each queue's jobs take, largest first. */
  memory(): Promise<QueueMemory[]>
  memory(queue: QueueRef): Promise<QueueMemory>
  async memory(queue?: QueueRef): Promise<QueueMemory | QueueMemory[]> {
    if (queue !== undefined) return readMemory(this.#store, nameOf(queue))
    const all = await Promise.all((await this.queues()).map((name) => readMemory(this.#store, name)))
    return all.sort((a, b) => b.bytes - a.bytes)
  }

  /** Ends a key's `holdKey`. False if it has none. A job that is unfinished keeps the key until it ends. */
  async releaseKey(queue: QueueRef, key: string): Promise<boolean> {
    return releaseKey(this.#store, await existingName(this.#store, queue), label(key, 'The key'))
  }

  /** Enqueues without the queue's definition, creating the queue if need be. The worker parses the data. */
  async enqueue(queue: string, data: unknown, options?: EnqueueOptions): Promise<Enqueued> {
    return this.#producer.enqueue(this.#producer.named(nameRule(queue, `The queue's name`)), data, options)
  }

  async enqueueMany(queue: string, items: readonly ({ data: unknown } & EnqueueOptions)[]): Promise<Enqueued[]> {
    return this.#producer.enqueueMany(this.#producer.named(nameRule(queue, `The queue's name`)), items)
  }

  /** No more jobs start, on any worker: of a queue, of all the queues under a shared limit, or of one group of either. */
  pause(target: LimitTarget, options?: GroupOption): Promise<void> {
    return setPause(this.#store, target, true, options)
  }

  /** Undoes the pause that had the same target and group. It also lifts handlers' holds: the group's, or all in the queue. */
  resume(target: LimitTarget, options?: GroupOption): Promise<void> {
    return setPause(this.#store, target, false, options)
  }

  /** Overrides the limits of a queue, of a shared limit, or of one group of either. It lasts through deploys, until reset. */
  setLimits(target: LimitTarget, limits: Override, options?: GroupOption): Promise<void> {
    return setLimits(this.#store, target, limits, options)
  }

  /** Undoes the overrides that had the same target and group. */
  resetLimits(target: LimitTarget, options?: GroupOption): Promise<void> {
    return resetLimits(this.#store, target, options)
  }

  /** Each shared limit, and each queue that has an override, with its use now. `group` adds that group's allowance. */
  limits(options?: GroupOption): Promise<LimitInfo[]> {
    return listLimits(this.#store, options)
  }

  /** A queue's groups, the largest backlogs first. */
  async groups(queue: QueueRef, options?: GroupOptions): Promise<GroupPage> {
    return listGroups(this.#store, nameOf(queue), options)
  }

  /** Mends what it can of the `unaccounted` and writes off the rest, so that the next loss shows. Gives their number. */
  async reconcile(queue: QueueRef): Promise<number> {
    return reconcile(this.#store, await existingName(this.#store, queue))
  }

  /** Every schedule of one queue, or of all. Where there are thousands, use `listSchedules`. */
  async schedules(queue?: QueueRef): Promise<schedules.ScheduleInfo[]> {
    return schedules.allSchedules(this.#store, queue === undefined ? undefined : nameOf(queue))
  }

  /** A page of the schedules of all queues, by queue and name. */
  listSchedules(options?: schedules.ScheduleListOptions): Promise<schedules.SchedulePage>
  /** A page of one queue's schedules, by name. */
  listSchedules(queue: QueueRef | undefined, options?: schedules.ScheduleListOptions): Promise<schedules.SchedulePage>
  async listSchedules(queue?: unknown, options?: unknown): Promise<schedules.SchedulePage> {
    if (check.isRecord(queue) && !('kind' in queue)) return schedules.listSchedules(this.#store, undefined, queue)
    return schedules.listSchedules(this.#store, queue === undefined ? undefined : nameOf(queue as QueueRef), options)
  }

  async getSchedule(queue: QueueRef, name: string): Promise<schedules.ScheduleInfo | undefined> {
    return schedules.getSchedule(this.#store, nameOf(queue), name)
  }

  /** Adds a schedule's job now. Under `overlap: 'skip'`, an unfinished job is given instead, as a `duplicate`. */
  async runSchedule(queue: QueueRef, name: string): Promise<Enqueued> {
    return schedules.runSchedule(this.#store, await existingName(this.#store, queue), name)
  }

  /** The schedule makes no job until it is resumed, even if it is declared again. */
  async pauseSchedule(queue: QueueRef, name: string): Promise<void> {
    return schedules.pauseSchedule(this.#store, await existingName(this.#store, queue), name)
  }

  /** The ticks that fell during the pause do not run. */
  async resumeSchedule(queue: QueueRef, name: string): Promise<void> {
    return schedules.resumeSchedule(this.#store, await existingName(this.#store, queue), name)
  }

  async topics(): Promise<TopicInfo[]> {
    return Promise.all((await listNames(this.#store, 'topics')).map((name) => describeTopic(this.#store, name)))
  }

  /** Makes a subscription go on from another point: back to replay, or forward to skip. */
  async seek(subscription: QueueRef, from: StartingPoint): Promise<void> {
    const name = await this.#subscriptionName(subscription)
    if ((await seek(this.#store, name, startingPointRule(from, 'from'))) === undefined)
      throw await notFound(this.#store, name, 'subscription')
  }

  /** What `replay` from this point, or `skip`, would do. */
  async countEvents(subscription: QueueRef, from: StartingPoint = 'now'): Promise<EventCounts> {
    return countEvents(this.#store, await this.#subscriptionName(subscription), from)
  }

  /** Makes a subscription handle the kept events from this point on again, or the first `limit`. It never skips an unread event. */
  async replay(
    subscription: QueueRef,
    from: StartingPoint,
    options?: { limit?: number },
  ): Promise<{ replayed: number }> {
    return replay(this.#store, await this.#subscriptionName(subscription), from, options)
  }

  /** Drops a subscription's unread events: all of them, or those published by `asOf`. */
  async skip(subscription: QueueRef, options?: { asOf?: Date }): Promise<{ skipped: number }> {
    return skip(this.#store, await this.#subscriptionName(subscription), options)
  }

  /** Deletes a subscription with its backlog and its dead letters, so that the topic can be trimmed. False if there is none. */
  async unsubscribe(subscription: QueueRef): Promise<boolean> {
    return unsubscribe(this.#store, await this.#subscriptionName(subscription))
  }

  async inboxes(): Promise<InboxInfo[]> {
    return Promise.all((await listNames(this.#store, 'inboxes')).map((name) => describeInbox(this.#store, name)))
  }

  /** Each outbox that has had a relay, as a relay last saw it. */
  outboxes(): Promise<OutboxInfo[]> {
    return listOutboxes(this.#store)
  }

  /** Stops monitoring an outbox that is no longer used, until a relay next reads it. False if the id is unknown. */
  async forgetOutbox(id: string): Promise<boolean> {
    return forgetOutbox(this.#store, label(id, `The outbox's id`))
  }

  /** The items that an inbox could not turn into jobs, newest first. */
  rejected(
    inbox: string,
    options?: { limit?: number; cursor?: string },
  ): Promise<{ items: RejectedItem[]; cursor?: string }> {
    return listRejected(this.#store, inbox, options)
  }

  /** Give the answer's `asOf` to `retryRejected` or `removeRejected`, and they take no more than that. */
  countRejected(inbox: string): Promise<Counted> {
    return countRejected(this.#store, inbox)
  }

  /** Pushes all of an inbox's rejected items onto its list again, oldest first. */
  retryRejected(
    inbox: string,
    selection: { all: true; asOf?: Date },
    options?: BulkOptions,
  ): Promise<{ retried: number }>
  /** Pushes a rejected item onto its list again. False if it is not there. */
  retryRejected(inbox: string, id: string): Promise<boolean>
  async retryRejected(inbox: string, which: unknown, options?: BulkOptions): Promise<boolean | { retried: number }> {
    if (!check.isRecord(which)) return clearOne(this.#store, inbox, 'retry', which)
    return { retried: await clearAll(this.#store, inbox, 'retry', which, options) }
  }

  /** Deletes all of an inbox's rejected items. */
  removeRejected(
    inbox: string,
    selection: { all: true; asOf?: Date },
    options?: BulkOptions,
  ): Promise<{ removed: number }>
  /** Deletes a rejected item. False if it is not there. */
  removeRejected(inbox: string, id: string): Promise<boolean>
  async removeRejected(inbox: string, which: unknown, options?: BulkOptions): Promise<boolean | { removed: number }> {
    if (!check.isRecord(which)) return clearOne(this.#store, inbox, 'remove', which)
    return { removed: await clearAll(this.#store, inbox, 'remove', which, options) }
  }

  async #subscriptionName(subscription: QueueRef): Promise<string> {
    const name = nameOf(subscription)
    if (!name.includes('/')) throw check.invalid('The subscription', name, `named like 'topic/subscription'`)
    return existingName(this.#store, subscription)
  }
}
