import { execFile } from 'node:child_process'
import { copyFile, mkdir, mkdtemp, rm, symlink } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { build } from 'esbuild'
import { afterAll, beforeAll } from 'vitest'
import { expect, test } from '../support/index.ts'
import { completed } from '../support/jobs.ts'
import { jobs, LEASE, outcomes, starts } from './jobs.ts'

const run = promisify(execFile)
const project = join(import.meta.dirname, '../..')
const BUNDLES = { esm: 'app.mjs', cjs: 'app.cjs' }
// What esbuild needs to put any CommonJS package, here ioredis, into an ES module.
const REQUIRE = `import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);`
let folder: string

beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), 'rail-test-'))
  const installed = join(folder, 'node_modules/ticketrail')
  await mkdir(installed, { recursive: true })
  const { stdout } = await run('npm', ['pack', '--ignore-scripts', '--silent', '--pack-destination', folder], {
    cwd: project,
  })
  await run('tar', ['-xzf', join(folder, stdout.trim()), '--strip-components=1', '-C', installed])
  await symlink(join(project, 'node_modules'), join(installed, 'node_modules'))
  await copyFile(join(import.meta.dirname, 'bundled-app.js'), join(folder, 'app.js'))

  for (const format of ['esm', 'cjs'] as const) {
    const outfile = join(folder, BUNDLES[format])
    const banner = format === 'esm' ? { js: REQUIRE } : {}
    await build({ entryPoints: [join(folder, 'app.js')], outfile, format, banner, bundle: true, platform: 'node' })
  }
  await rm(join(folder, 'node_modules'), { recursive: true })
})
afterAll(() => rm(folder, { recursive: true }))

test.concurrent.for(['esm', 'cjs'] as const)(
  'the packed library works when bundled as %s, heartbeat thread and all',
  async (format, { startServer, startChild, openRail, prefix }) => {
    const server = await startServer()
    const input = { url: server.url, prefix, lease: LEASE }
    const apps = [0, 1].map(() => startChild(join(folder, BUNDLES[format]), { input }))
    for (const app of apps) expect(String((await app.waitFor('imported')).open)).not.toMatch(/TCP|GetAddr/)
    expect(await server.clients()).toEqual([])

    for (const app of apps) app.send('work')
    const rail = openRail({ url: server.url })
    const { id } = await rail.enqueue(jobs, { block: 5 * LEASE })
    await completed(rail, jobs, 1, 15_000)
    expect(starts(...apps)).toEqual([id])
    expect(await outcomes(rail, id)).toEqual(['completed'])
    expect(apps.map(({ output }) => output)).toEqual(['', ''])
  },
)
