// Asks those who would know of a failover whether a server is still the primary: its Sentinels, or the Cluster's other
// primaries. Behind a plain URL there are none, so the server's own word counts, if the URL still leads to it.

import { within } from './deadlines.ts'
import type { Link } from './link.ts'
import { ifAllowed } from './refusals.ts'
import { type Reach, translate } from './routes.ts'
import { readServerTime } from './server-clock.ts'
import { readInfo, SILENT_LAG } from './server-info.ts'
import { type Address, describeAddress, type Target } from './target.ts'

export interface Testimony {
  /** `contested`: a failover may be under way, or too few witnesses answered to rule that out. `unheard`: none did. */
  verdict: 'primary' | 'contested' | 'unheard'
  /** How many replicas the witnesses know of, alive or not. */
  replicas?: number
}

/** Why the witnesses are asked. */
export interface Shortfall {
  /** How many replicas answer. */
  answering: number
  /** How many of the others are connected to the primary, and have not reported to it for `SILENT_LAG` seconds. */
  lagging: number
  /** For how long the others have been missed. */
  silentMs: number
}

interface Inquiry extends Shortfall {
  reach: Reach
  /** Opens one more link to the server's address. */
  redial: () => Promise<Link>
  /** Of the whole target. */
  primaries: Address[]
}

const ANSWER_WITHIN = 1000

/**
 * A witness that has lost touch with the primary takes many seconds to say so, and then starts a failover. So while it
 * believes in more replicas than answer, its word counts only if it has heard from the primary since those fell silent.
 */
function isInTouch(heardMsAgo: number, aliveReplicas: number, { answering, lagging, silentMs }: Shortfall): boolean {
  if (heardMsAgo <= silentMs || aliveReplicas <= answering) return true
  return heardMsAgo <= SILENT_LAG * 1000 && aliveReplicas <= answering + lagging
}

/** The answers that come in time. A witness that is down, frozen or refuses has no say. */
async function gather<T>(nodes: Address[], ask: (node: Address) => Promise<T>): Promise<T[]> {
  const answers = await Promise.all(nodes.map((node) => within(ANSWER_WITHIN, ask(node)).catch(() => undefined)))
  return answers.filter((answer) => answer !== undefined)
}

type Fields = Record<string, string | undefined>

function fieldsOf(flat: string[]): Fields {
  return Object.fromEntries(flat.flatMap((name, at) => (at % 2 === 0 ? [[name, flat[at + 1]]] : [])))
}

interface SentinelView {
  node: Address
  /** It rises with each failover. */
  epoch: number
  objects: boolean
  isInTouch: boolean
  replicas: number | undefined
  peers: number
}

type Group = Target & { kind: 'sentinel' }

async function readSentinel(group: Group, node: Address, inquiry: Inquiry, server: string): Promise<SentinelView> {
  const link = await inquiry.reach(node)
  const [state, replicas, [host, port]] = await Promise.all([
    ifAllowed<string[]>(link.send('sentinel', ['master', group.name])).then((flat = []) => fieldsOf(flat)),
    ifAllowed<string[][]>(link.send('sentinel', ['replicas', group.name])),
    link.send('sentinel', ['get-master-addr-by-name', group.name]) as Promise<[string, string]>,
  ])
  // Until a failover has ended, its leader names the new primary but keeps the state of the old one.
  const flags = state.ip === host && state.port === port ? (state.flags ?? '') : undefined
  const alive = replicas?.filter((replica) => fieldsOf(replica).flags === 'slave').length ?? Infinity
  return {
    node,
    epoch: Number(state['config-epoch'] ?? 0),
    objects:
      describeAddress(translate(host, Number(port), group.client)) !== server ||
      /failover_in_progress|o_down/.test(flags ?? ''),
    isInTouch:
      flags === undefined ||
      (!flags.includes('s_down') && isInTouch(Number(state['last-ok-ping-reply']), alive, inquiry)),
    replicas: state['num-slaves'] === undefined ? undefined : Number(state['num-slaves']),
    peers: Number(state['num-other-sentinels'] ?? 0),
  }
}

async function findPeers(group: Group, node: Address, reach: Reach): Promise<Address[]> {
  const peers = ((await (await reach(node)).send('sentinel', ['sentinels', group.name])) as string[][]).map(fieldsOf)
  return peers
    .filter(({ flags }) => flags === 'sentinel')
    .map(({ ip, port }) => ({ ...node, ...translate(ip!, Number(port), group.client) }))
}

async function askSentinels(group: Group, link: Link, inquiry: Inquiry): Promise<Testimony> {
  const read = (node: Address): Promise<SentinelView> => readSentinel(group, node, inquiry, link.name)
  const listed = await gather(group.nodes, read)
  const [first] = listed
  if (!first) return { verdict: 'unheard' }
  // Only its leader knows of a planned failover at first, and the app may not have listed that one.
  const unlisted =
    first.peers < group.nodes.length ? [] : await gather([first.node], (node) => findPeers(group, node, inquiry.reach))
  const views = [...listed, ...(await gather(unlisted.flat(), read))]
  // A Sentinel that has missed a failover is behind the others, and has no say.
  const latest = Math.max(...views.map(({ epoch }) => epoch))
  const current = views.filter(({ epoch }) => epoch === latest)
  // A failover takes more than half of the Sentinels, so half are enough to rule one out.
  const isAgreed = 2 * listed.filter((view) => !view.objects && view.isInTouch).length >= group.nodes.length
  return {
    verdict: isAgreed && !current.some(({ objects }) => objects) ? 'primary' : 'contested',
    replicas: current[0]!.replicas,
  }
}

interface ClusterNode {
  id: string
  isSelf: boolean
  primaryId: string
  /** Whether it is a primary that has slots. */
  serves: boolean
  isAlive: boolean
  /** When it last answered a ping, by the clock of the node that tells. */
  heardAt: number
}

async function readNodes(link: Link): Promise<ClusterNode[] | undefined> {
  const text = await ifAllowed<string>(link.send('cluster', ['nodes']))
  return text
    ?.trim()
    .split('\n')
    .map((line) => {
      const [id = '', _address, flags = '', primaryId = '', _pingSent, heardAt, _epoch, state, ...slots] =
        line.split(' ')
      const isAlive = state === 'connected' && !/\bfail\b/.test(flags)
      return {
        id,
        isSelf: flags.includes('myself'),
        primaryId,
        serves: slots.length > 0,
        isAlive,
        heardAt: Number(heardAt),
      }
    })
}

async function vouches(witness: Link, primaryId: string, shortfall: Shortfall): Promise<boolean> {
  const [nodes = [], micros] = await Promise.all([readNodes(witness), readServerTime(witness)])
  const primary = nodes.find(({ id }) => id === primaryId)
  if (!primary?.serves || !primary.isAlive) return false
  const alive = nodes.filter((node) => node.primaryId === primaryId && node.isAlive).length
  return isInTouch(micros / 1000 - primary.heardAt, alive, shortfall)
}

async function askCluster(link: Link, nodes: ClusterNode[], inquiry: Inquiry): Promise<Testimony> {
  const { id, serves } = nodes.find(({ isSelf }) => isSelf)!
  // A node that has been demoted has no replicas, which must not pass for all of them having the write.
  if (!serves) return { verdict: 'contested' }
  const others = inquiry.primaries.filter((address) => describeAddress(address) !== link.name)
  const votes = await gather(others, async (node) => vouches(await inquiry.reach(node), id, inquiry))
  // The primary has a vote of its own.
  const hasMajority = 2 * (votes.filter(Boolean).length + 1) > others.length + 1
  return {
    verdict: hasMajority ? 'primary' : 'contested',
    replicas: nodes.filter(({ primaryId }) => primaryId === id).length,
  }
}

async function askServer(link: Link, redial: Inquiry['redial']): Promise<Testimony> {
  const fresh = await redial()
  try {
    const [old, current] = await Promise.all([readInfo(link, 'replication'), readInfo(fresh, 'replication')])
    if (current.master_replid !== old.master_replid) link.close(new Error(`${link.name} now leads to another server`))
    const isHandingOver = (old.master_failover_state ?? 'no-failover') !== 'no-failover'
    return { verdict: link.isClosed || old.role === 'slave' || isHandingOver ? 'contested' : 'primary' }
  } finally {
    fresh.close()
  }
}

export async function askWitnesses(target: Target, link: Link, inquiry: Inquiry): Promise<Testimony> {
  if (target.kind === 'sentinel') return askSentinels(target, link, inquiry)
  const nodes = target.kind === 'cluster' ? await readNodes(link) : undefined
  return nodes ? askCluster(link, nodes, inquiry) : askServer(link, inquiry.redial)
}
