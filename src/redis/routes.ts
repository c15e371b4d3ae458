import { Command } from 'ioredis'
import type { Link } from './link.ts'
import { type Address, type ClientOptions, describeAddress, type Target } from './target.ts'

/** The primary of a range of hash slots. A server that is no Cluster has them all. */
export interface Route {
  from: number
  to: number
  address: Address
  name: string
}

const LAST_SLOT = 16_383

export function slotOf(key: string): number {
  return new Command('get', [key]).getSlot() ?? 0
}

const numberTags = new Map<number, string>()

/** A hash tag that puts other keys in the slot of this one. */
export function tagBeside(key: string): string {
  const tag = /^[^{]*\{([^}]+)\}/.exec(key)?.[1] ?? key
  if (!tag.includes('}')) return tag
  // No tag can hold that brace, so the first number with the same slot stands in. Every slot has one below 110,000.
  const slot = slotOf(key)
  for (let number = 0; !numberTags.has(slot); number++) {
    if (slotOf(String(number)) === slot) numberTags.set(slot, String(number))
  }
  return numberTags.get(slot)!
}

function route(from: number, to: number, address: Address): Route {
  return { from, to, address, name: describeAddress(address) }
}

function translate(host: string, port: number, { natMap }: ClientOptions): Address {
  const name = `${host}:${port}`
  return (typeof natMap === 'function' ? natMap(name) : natMap?.[name]) ?? { host, port }
}

/** Gives an open link to a node. The options replace the data servers' own. */
type Reach = (address: Address, options?: ClientOptions) => Promise<Link>

async function askSentinel(target: Target & { kind: 'sentinel' }, node: Address, reach: Reach): Promise<Route[]> {
  const { sentinelUsername: username, sentinelPassword: password, sentinelTLS: tls, family } = target.client
  const link = await reach(node, { username, password, tls, family })
  const primary = (await link.send('sentinel', ['get-master-addr-by-name', target.name])) as [string, string] | null
  if (!primary) throw new Error(`The Sentinel at ${describeAddress(node)} knows no primary named ${target.name}`)
  return [route(0, LAST_SLOT, translate(primary[0], Number(primary[1]), target.client))]
}

async function askCluster(target: Target & { kind: 'cluster' }, node: Address, reach: Reach): Promise<Route[]> {
  const ranges = (await (await reach(node)).send('cluster', ['slots'])) as [number, number, [string | null, number]][]
  if (ranges.length === 0) throw new Error(`The Cluster node at ${describeAddress(node)} has no slots assigned`)
  // Each node is reached with the credentials of the one that named it.
  return ranges.map(([from, to, [host, port]]) =>
    route(from, to, { ...node, ...translate(host || node.host!, port, target.client) }),
  )
}

/** Finds the primaries, by asking each node in turn until one answers. */
export class RouteFinder {
  readonly #target: Target
  readonly #reach: Reach
  #nodes: Address[]

  constructor(target: Target, reach: Reach) {
    this.#target = target
    this.#reach = reach
    this.#nodes = target.kind === 'single' ? [] : target.nodes
  }

  async find(): Promise<Route[]> {
    const target = this.#target
    if (target.kind === 'single') return [route(0, LAST_SLOT, target.address)]
    let failure: unknown
    for (const node of this.#nodes) {
      try {
        const routes = await (target.kind === 'sentinel'
          ? askSentinel(target, node, this.#reach)
          : askCluster(target, node, this.#reach))
        const known =
          target.kind === 'cluster' ? [...routes.map(({ address }) => address), ...target.nodes] : target.nodes
        this.#nodes = [...new Map([node, ...known].map((address) => [describeAddress(address), address])).values()]
        return routes
      } catch (error) {
        failure = error
      }
    }
    throw failure
  }

  /** Asks a node that has just failed last, in case it is frozen. */
  distrust(name: string): void {
    const isIt = (node: Address): boolean => describeAddress(node) === name
    this.#nodes = [...this.#nodes.filter((node) => !isIt(node)), ...this.#nodes.filter(isIt)]
  }
}
