// npm run test:package [-- arguments for vitest]: installs the package as its users do, and tries it on each Node.
import { existsSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { run } from './setup/commands.ts'
import { condaBin, ensure } from './setup/install.ts'
import { ensureServer } from './setup/server.ts'

/** The oldest that the package supports, and the latest with long-term support. */
const MAJORS = [20, 24]

async function ensureNode(major: number): Promise<string> {
  if (parseInt(process.versions.node) === major) return process.execPath
  const folder = `node${major}`
  const path = join(condaBin(folder), 'node')
  await ensure({ what: `Node ${major}`, isMet: () => existsSync(path), conda: { spec: `nodejs=${major}`, folder } })
  return path
}

const args = process.argv.slice(2)
await ensureServer(args)
const nodes: string[] = []
for (const major of MAJORS) nodes.push(await ensureNode(major))
process.env.NODES = nodes.join(delimiter)
run('npm', 'run', '--silent', 'build')
run('vitest', 'run', '--config', 'test/package/vitest.config.ts', ...args)
