// The tarball of the present build, unpacked beside links to the dependencies that it declares. It needs no registry.

import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { beforeAll } from 'vitest'
import { ROOT } from '../docs/pages.ts'
import { runCommand } from '../support/command.ts'
import { expect, test } from '../support/index.ts'
import { APP_DEPENDENCIES, manifest, scratchFolder, succeed, testRunning, testTypes, writeApp } from './app.ts'

const scratch = scratchFolder()
const app = join(scratch, 'app')
const tarball = join(scratch, `ticketrail-${manifest.version}.tgz`)
const installed = join(app, 'node_modules/ticketrail')

function link(target: string, name: string) {
  const path = join(app, 'node_modules', name)
  mkdirSync(dirname(path), { recursive: true })
  symlinkSync(target, path)
}

beforeAll(async () => {
  // Packing runs `prepare`, which would rebuild dist under the other tests. So a copy is packed, without its scripts.
  const copy = join(scratch, 'copy')
  for (const name of [...manifest.files, 'README.md', 'LICENSE'])
    cpSync(join(ROOT, name), join(copy, name), { recursive: true })
  writeFileSync(join(copy, 'package.json'), JSON.stringify({ ...manifest, scripts: {} }))
  await succeed(copy, 'npm', ['pack', '--pack-destination', scratch])

  writeApp(app)
  mkdirSync(installed, { recursive: true })
  await succeed(installed, 'tar', ['-xzf', tarball, '--strip-components=1'])
  for (const name of [...Object.keys(manifest.dependencies), ...APP_DEPENDENCIES])
    link(join(ROOT, 'node_modules', name), name)
  link(join(installed, manifest.bin.ticketrail), '.bin/ticketrail')
})

testRunning(app, process.execPath)
testTypes(app, join(ROOT, 'node_modules/typescript'))

test(`the manual's esbuild command bundles an app, even one that imports createRequire`, async ({ startServer }) => {
  const [command] = /^esbuild [^`]*/m.exec(readFileSync(join(ROOT, 'docs/production.md'), 'utf8'))!
  const own = `import { createRequire } from 'node:module'\ncreateRequire(import.meta.url)\n`
  writeFileSync(join(app, 'worker.ts'), own + readFileSync(join(app, 'readme.mjs'), 'utf8'))
  await succeed(app, 'sh', ['-c', `"$0"/${command}`, join(ROOT, 'node_modules/.bin')])
  const env = { REDIS_URL: (await startServer()).url }
  expect(await succeed(app, process.execPath, ['dist/worker.mjs'], { env })).toBe('Welcome, asha@example.org\n')
})

test(`the types load none of Hono's, which need a later TypeScript`, async () => {
  const tsc = join(ROOT, 'node_modules/typescript/bin/tsc')
  const files = await succeed(app, process.execPath, [tsc, '--listFilesOnly', '--module', 'node16', 'types.mts'])
  expect(files).toContain('/dist/dashboard/index.d.ts')
  expect(files).not.toMatch(/\/@?hono\//)
})

test('it passes publint', async () => {
  await succeed(scratch, join(ROOT, 'node_modules/.bin/publint'), ['run', tarball, '--strict'])
})

test('it passes are-the-types-wrong', { timeout: 60_000 }, async () => {
  const verdict = await succeed(scratch, join(ROOT, 'node_modules/.bin/attw'), [tarball], { timeout: 60_000 })
  expect(verdict).toContain('No problems found')
})

test('importing the core loads nothing of the dashboard, the command line or the metrics', async () => {
  const hook = `export function load(url, context, next) { process._rawDebug(url); return next(url, context) }`
  const script = `
    import { register } from 'node:module'
    register('data:text/javascript,${hook}')
    await import('ticketrail')`
  const { output } = await runCommand(process.execPath, ['--input-type=module', '-e', script], { cwd: app })
  const files = output.split('\n').filter((line) => line.startsWith('file:'))
  expect(files.filter((file) => /\/(hono|@hono|commander|prom-client)\//.test(file))).toEqual([])
  const own = files.filter((file) => file.includes('/ticketrail/dist/')).map((file) => readFileSync(new URL(file)))
  // The bundler names each source file above its code.
  const folders = new Set(own.join('\n').match(/(?<=^\/\/ src\/)\w+(?=\/)/gm))
  expect([...folders].sort()).toEqual(['admin', 'client', 'model', 'redis', 'worker'])
})

test('the lock file names no registry, so that it installs from any', () => {
  const { packages } = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'))
  expect(Object.keys(packages).filter((name) => packages[name].resolved)).toEqual([])
})
