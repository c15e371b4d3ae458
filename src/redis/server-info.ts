import { RailError } from '../model/errors.ts'
import type { Link } from './link.ts'
import { ifAllowed, NEEDS } from './refusals.ts'
import { describeAddress } from './target.ts'

/** The fields of INFO. It is empty where the user may not call it. */
export type ServerInfo = Record<string, string | undefined>

export async function readInfo(link: Link, ...sections: string[]): Promise<ServerInfo> {
  const text = (await ifAllowed<string>(link.send('info', sections))) ?? ''
  return Object.fromEntries(Array.from(text.matchAll(/^(\w+):(.*)$/gm), ([, name, value]) => [name, value]))
}

/** INFO, with the eviction policy from CONFIG where a host leaves it out. */
export async function readInfoAndPolicy(link: Link): Promise<ServerInfo> {
  const info = await readInfo(link)
  if (info.maxmemory_policy !== undefined || Object.keys(info).length === 0) return info
  const [, policy] = (await ifAllowed<string[]>(link.send('config', ['get', 'maxmemory-policy']))) ?? []
  return { ...info, maxmemory_policy: policy }
}

/** A replica reports every second, and its lag is in whole seconds. */
export const SILENT_LAG = 3
/** So a replica with this lag has surely been out of touch for `SILENT_LAG` seconds. */
const SURE_LAG = SILENT_LAG + 2

interface ListedReplicas {
  /** How far each replica that is in touch has got. */
  offsets: number[]
  /** How many more are loading their first copy of the data. */
  syncing: number
  /** How many more have been out of touch for at least `SILENT_LAG` seconds. */
  silent: number
}

/** Gives nothing where INFO does not list the replicas. */
export function readReplicas(info: ServerInfo): ListedReplicas | undefined {
  const lines = Array.from({ length: Number(info.connected_slaves ?? 0) }, (_, at) => info[`slave${at}`])
  if (info.connected_slaves === undefined || (lines.length > 0 && !lines[0])) return undefined
  const replicas = lines.filter(Boolean).map((line) => new URLSearchParams(line!.replaceAll(',', '&')))
  const online = replicas.filter((replica) => replica.get('state') === 'online')
  const inTouch = online.filter((replica) => Number(replica.get('lag')) < SILENT_LAG)
  return {
    offsets: inTouch.map((replica) => Number(replica.get('offset'))),
    syncing: replicas.length - online.length,
    silent: online.filter((replica) => Number(replica.get('lag')) >= SURE_LAG).length,
  }
}

/** Only the policies that are known to spare keys with no TTL are trusted. A server that hides its limit has one. */
function evictsJobs({ maxmemory_policy: policy, maxmemory }: ServerInfo): boolean {
  if (!policy || /^(noeviction|volatile-(lru|lfu|lrm|random|ttl))$/.test(policy)) return false
  return !(policy.startsWith('allkeys') && maxmemory === '0')
}

/** Says why a server would lose jobs, or cannot run the scripts, if that is so. */
export function dangerOf(link: Link, info: ServerInfo): string | undefined {
  const server = `The server at ${describeAddress(link.address)}`
  if (info.dragonfly_version) return `${server} is Dragonfly, whose Lua differs from Redis's. ${NEEDS}`
  if (parseInt(info.redis_version ?? '') < 7) return `${server} is Redis ${info.redis_version}. ${NEEDS}`
  if (evictsJobs(info)) {
    const problem = `has maxmemory-policy ${info.maxmemory_policy}, so it would silently evict whole queues when it is full`
    return `${server} ${problem}. Set maxmemory-policy to noeviction, or to a volatile-* policy; on a hosted server, turn eviction off.`
  }
  return undefined
}

export function refuseUnsafe(link: Link, info: ServerInfo): void {
  const danger = dangerOf(link, info)
  if (danger) throw new RailError('UNSAFE_SERVER', danger)
}
