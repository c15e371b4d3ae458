import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import Database from 'libsql'
import { expect, onTestFinished, test } from 'vitest'
import { Engine } from '../../src/embedded/engine/engine.ts'
import { Lua } from '../../src/embedded/engine/lua/runtime.ts'
import type { Answer } from '../../src/embedded/messages.ts'
import { until } from '../support/index.ts'

test(`a heartbeat does not wait behind its process's other calls for the folder's lock`, async () => {
  const folder = mkdtempSync(join(tmpdir(), 'ticketrail-'))
  const answered: number[] = []
  const note = (answer: Answer) => answer.kind === 'reply' && answered.push(answer.id)
  const gate = new Int32Array(new SharedArrayBuffer(8))
  const engine = new Engine(
    { folder, isThrowaway: true, requireFrom: [import.meta.url], channel: '', gate },
    new Lua({}),
    note,
  )
  onTestFinished(() => engine.close().then(() => rmSync(folder, { recursive: true })))
  const write = (id: number) => ({
    id,
    task: { kind: 'command' as const, name: 'RPUSH', args: ['list', 'item'] },
    patience: 20_000,
    asBytes: false,
  })
  engine.accept(write(0), note)
  const outsider = new Database(join(folder, 'ticketrail.db'))
  outsider.exec('BEGIN IMMEDIATE')

  for (const id of [3, 4, 5]) engine.accept(write(id), note)
  for (const id of [1, 2]) engine.accept(write(id), note, { goesFirst: true })
  outsider.exec('COMMIT')
  outsider.close()

  await until(() => answered.length === 6)
  expect(answered).toEqual([0, 1, 2, 3, 4, 5])
})
