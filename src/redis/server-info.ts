import { RailError } from '../model/errors.ts'
import { isReplyError, type Link } from './link.ts'
import { describeAddress } from './target.ts'

/** The fields of INFO. It is empty where the user may not call it. */
export type ServerInfo = Record<string, string | undefined>

export async function readInfo(link: Link): Promise<ServerInfo> {
  try {
    const text = (await link.send('info', [])) as string
    return Object.fromEntries(Array.from(text.matchAll(/^(\w+):(.*)$/gm), ([, name, value]) => [name, value]))
  } catch (error) {
    if (isReplyError(error) && /^(NOPERM|ERR unknown command)/.test(error.message)) return {}
    throw error
  }
}

/** Says why a server would lose jobs, or cannot run the scripts, if that is so. */
export function dangerOf(link: Link, info: ServerInfo): string | undefined {
  const server = `The server at ${describeAddress(link.address)}`
  if (parseInt(info.redis_version ?? '') < 7)
    return `${server} is Redis ${info.redis_version}. Ticketrail needs Redis 7.0 or later, or Valkey.`
  if (info.maxmemory_policy?.startsWith('allkeys') && Number(info.maxmemory) > 0) {
    const problem = `has maxmemory-policy ${info.maxmemory_policy}, so it would silently evict whole queues when it is full`
    return `${server} ${problem}. Set maxmemory-policy to noeviction, or to a volatile-* policy.`
  }
  return undefined
}

export function refuseUnsafe(link: Link, info: ServerInfo): void {
  const danger = dangerOf(link, info)
  if (danger) throw new RailError('UNSAFE_SERVER', danger)
}
