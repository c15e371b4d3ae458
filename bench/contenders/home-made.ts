import { setTimeout as sleep } from 'node:timers/promises'
import { openRedis, parse, repeat } from './bare.ts'
import type { Queue, QueueSpec } from './contender.ts'

const OTHER_KEYS = 100_000

/** A key that expires when the job is due, on a server that also holds sessions or a cache. */
export async function openExpiredKeys({ name, port }: QueueSpec): Promise<Queue> {
  const redis = await openRedis(port)
  await redis.config('SET', 'notify-keyspace-events', 'Ex')
  await redis.eval(`for i = 1, ${OTHER_KEYS} do redis.call('SET', 'session:' .. i, '', 'EX', 3600) end`, 0)
  const prefix = `${name}:`
  return {
    addMany: (jobs) =>
      Promise.all(jobs.map(({ data, at }) => redis.set(prefix + JSON.stringify(data), '', 'PXAT', at!.getTime()))),
    async work(handler) {
      const subscriber = await openRedis(port)
      subscriber.on('message', (_channel: string, key: string) => {
        if (key.startsWith(prefix)) handler(parse(key.slice(prefix.length)), 0)
      })
      await subscriber.subscribe('__keyevent@0__:expired')
      return () => subscriber.quit()
    },
    unfinished: async () => (await redis.keys(`${prefix}*`)).length,
    close: () => redis.quit(),
  }
}

/** A sorted set by due time, read once a second. */
export async function openPolledSet({ name, port }: QueueSpec): Promise<Queue> {
  const redis = await openRedis(port)
  return {
    addMany: (jobs) => redis.zadd(name, ...jobs.flatMap(({ data, at }) => [at!.getTime(), JSON.stringify(data)])),
    work: (handler) =>
      repeat(port, async (own) => {
        const due = await own.zrangebyscore(name, 0, Date.now())
        for (const text of due) handler(parse(text), 0)
        if (due.length > 0) await own.zrem(name, ...due)
        await sleep(1000)
      }),
    unfinished: () => redis.zcard(name),
    close: () => redis.quit(),
  }
}
