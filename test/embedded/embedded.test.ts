import { existsSync } from 'node:fs'
import { mkdir, mkdtemp, readdir, rm, stat, symlink, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'
import { Redis } from 'ioredis'
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest'
import { startEmbedded, type EmbeddedOptions } from '../../src/redis/embedded.ts'
import { findServer } from '../../src/redis/embedded/program.ts'
import { Child } from '../support/child.ts'
import { freePort } from '../support/ports.ts'
import { callServer } from '../support/server.ts'
import { timed, until } from '../support/waiting.ts'

let root: string
let folder: string

beforeEach(async () => {
  root = await mkdtemp(join(tmpdir(), 'rail-test-'))
  folder = join(root, 'data')
  onTestFinished(() => rm(root, { recursive: true, force: true }))
})
afterEach(() => void vi.unstubAllEnvs())

async function start(options?: EmbeddedOptions) {
  const server = await startEmbedded(folder, options)
  onTestFinished(() => server.stop())
  return server
}

async function startOwner(stay: boolean, format: 'esm' | 'cjs' = 'esm') {
  const outfile = join(root, format === 'esm' ? 'owner.mjs' : 'owner.cjs')
  const entry = fileURLToPath(new URL('owner.ts', import.meta.url))
  await build({ entryPoints: [entry], outfile, format, bundle: true, minify: true, platform: 'node' })
  const owner = new Child(outfile, { input: { folder, stay } })
  onTestFinished(() => owner.kill())
  return { owner, socket: (await owner.waitFor('started')).socket as string }
}

async function serverPid(socket: string) {
  return Number(/process_id:(\d+)/.exec(await callServer(socket, 'INFO', 'server'))![1])
}

/** A program that only answers `--version`, in a directory that is then the whole of PATH. */
async function fakeOnPath(name: string, version: string) {
  await writeFile(join(root, name), `#!/bin/sh\necho '${version}'\n`, { mode: 0o755 })
  vi.stubEnv('PATH', root).stubEnv('TICKETRAIL_SERVER', '')
}

test('serves on a private socket, with no port, and keeps its data across a restart', async () => {
  const first = await start()
  expect(first.url).toBe(`unix://${first.socket}`)
  expect((await stat(dirname(first.socket))).mode & 0o777).toBe(0o700)
  expect(await callServer(first.socket, 'INFO', 'server')).toMatch(/^tcp_port:0\r$/m)
  await callServer(first.socket, 'SET', 'kept', 'yes')
  await Promise.all([first.stop(), first.stop()])
  expect(existsSync(dirname(first.socket))).toBe(false)
  expect((await readdir(folder)).sort()).toEqual(['appendonlydir', 'server-kind'])

  expect(await callServer((await start()).socket, 'GET', 'kept')).toBe('yes')
})

test('writes nothing when told not to persist', async () => {
  const server = await start({ persist: false })
  await callServer(server.socket, 'SET', 'kept', 'no')
  await server.stop()
  expect(await readdir(root)).toEqual([])
})

test('listens on a port if asked, and says so if the port is taken', async () => {
  const port = await freePort()
  const server = await start({ port })
  expect(server.url).toBe(`redis://127.0.0.1:${port}`)
  expect(await callServer(server.url, 'PING')).toBe('PONG')
  await expect(start({ port, persist: false })).rejects.toThrow(/Address already in use/)
})

test('copes with long and odd paths, and a locale that the machine lacks', async () => {
  folder = join(root, 'x'.repeat(150), `it's "$HOME" é; --port 1`)
  await mkdir(dirname(folder))
  vi.stubEnv('TMPDIR', dirname(folder)).stubEnv('LC_ALL', 'xx_XX.UTF-8')
  expect(await callServer((await start()).socket, 'PING')).toBe('PONG')
  expect(await readdir(folder)).toContain('appendonlydir')
})

test('refuses a second owner, under any name of the folder, and leaves the first alone', async () => {
  const { owner, socket } = await startOwner(true)
  await symlink(folder, join(root, 'alias'))
  for (const name of [folder, join(root, 'alias')]) {
    await expect(startEmbedded(name)).rejects.toMatchObject({
      name: 'RailError',
      message: expect.stringContaining(`in use by the embedded server of process ${owner.pid}`),
    })
  }
  expect(await callServer(socket, 'PING')).toBe('PONG')
})

test('gives the folder to exactly one of several that start together', async () => {
  const outcomes = await Promise.allSettled([start(), start(), start(), start()])
  expect(outcomes.filter(({ status }) => status === 'fulfilled')).toHaveLength(1)
})

test('ends with a killed owner, and a restart at once finds the data', async () => {
  const { owner, socket } = await startOwner(true)
  await callServer(socket, 'SET', 'kept', 'yes')
  await owner.kill()
  expect(await callServer((await start()).socket, 'GET', 'kept')).toBe('yes')
  await until(() => !existsSync(dirname(socket)))
})

test.each(['esm', 'cjs'] as const)('does not keep its owner alive, bundled as %s', async (format) => {
  const { owner, socket } = await startOwner(false, format)
  expect(await owner.exited).toBe(0)
  await until(() => !existsSync(dirname(socket)))
})

test('frees the folder when the server crashes', async () => {
  const { socket } = await start()
  process.kill(await serverPid(socket), 'SIGKILL')
  await until(async () => !(await readdir(folder)).some((name) => name.startsWith('owner')))
  expect(await callServer((await start()).socket, 'PING')).toBe('PONG')
})

test('stops a frozen server', async () => {
  const server = await start()
  const pid = await serverPid(server.socket)
  process.kill(pid, 'SIGSTOP')
  expect(await timed(() => server.stop())).toBeLessThan(4000)
  expect(() => process.kill(pid, 0)).toThrow('ESRCH')
})

test('stops a server that will not shut down', async () => {
  const server = await start()
  const pid = await serverPid(server.socket)
  const stuck = new Redis(server.socket, { retryStrategy: null })
  await callServer(server.socket, 'CONFIG', 'SET', 'busy-reply-threshold', '10')
  const looping = stuck.eval('while true do end', 0).catch(() => {})
  await until(() =>
    callServer(server.socket, 'PING').then(
      () => false,
      (error) => /BUSY/.test(error.message),
    ),
  )
  await server.stop()
  await looping
  expect(() => process.kill(pid, 0)).toThrow('ESRCH')
})

test('says how to get a server when there is none, or only an old one', async () => {
  vi.stubEnv('TICKETRAIL_SERVER', join(root, 'absent'))
  await expect(start()).rejects.toThrow(/TICKETRAIL_SERVER is '.*absent', which does not run/)
  vi.stubEnv('PATH', root).stubEnv('TICKETRAIL_SERVER', '')
  await expect(start()).rejects.toThrow(/neither is on PATH. Install one/)
  await fakeOnPath('redis-server', 'Redis server v=6.0.16 sha=0')
  await expect(start()).rejects.toThrow(/is Redis 6.0.16, but Ticketrail needs version 7/)
})

test('keeps a folder with the kind of server that wrote it', async () => {
  const { kind } = await findServer()
  const other = kind === 'Redis' ? 'Valkey' : 'Redis'
  await (await start()).stop()
  await fakeOnPath(`${other.toLowerCase()}-server`, `${other} server v=9.0.0 sha=0`)
  await expect(start()).rejects.toThrow(new RegExp(`was written by ${kind}, but .* is ${other} 9.0.0`))

  await fakeOnPath(`${kind.toLowerCase()}-server`, `${kind} server v=9.0.0 sha=0`)
  expect((await findServer('Redis')).kind).toBe('Redis')
  expect((await findServer('Valkey')).kind).toBe('Valkey')
})

test('names a folder that cannot be used', async () => {
  await writeFile(folder, '')
  await expect(start()).rejects.toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining(folder) })
})
