// What src/protocol declares, the scripts must follow. Leaving a step out fails the build, or one of these.
import { readdirSync, readFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { calls, expandModule, expandScript } from '../../scripts/lua/protocol.ts'
import { policyRules } from '../../src/model/policy.ts'
import { completesInBatch, ENQUEUE_INSTRUCTIONS, METADATA_FIELDS } from '../../src/protocol/metadata.ts'

const { call: cancel } = calls.get('cancel')!
const FOLDER = new URL('../../src/store/lua/', import.meta.url)
const LUA = readdirSync(FOLDER, { recursive: true, encoding: 'utf8' })
  .filter((file) => file.endsWith('.lua'))
  .map((file) => ({ file, code: readFileSync(new URL(file, FOLDER), 'utf8').replace(/--.*/g, '') }))
const READS_ALL = 'f(ARG.ticket, ARG.by, ARG.value)'

test('the build gives a script its offsets and constants', () => {
  expect(expandScript(`${READS_ALL} g(ARG.COUNT, FIELD.claimChange.after, CONST.INLINE_BYTES)`, 'x.lua', cancel)).toBe(
    'f(ARGV[2], ARGV[3], ARGV[4]) g(4, 3, 4096)',
  )
})

test.for([
  ['f(ARG.ticket, ARG.by)', 'never reads ARG.value'],
  [`${READS_ALL} g(ARG.missing)`, 'ARG.missing is not declared'],
  [`${READS_ALL} g(FIELD.claimChange.missing)`, 'FIELD.claimChange.missing is not declared'],
  [`${READS_ALL} g(CONST.MISSING)`, 'CONST.MISSING is not declared'],
  [`${READS_ALL} g(counters.missing)`, 'counters.missing is not declared'],
  [`${READS_ALL} g(queue.state.running)`, `among the queue's counters`],
  [`${READS_ALL} g(ARGV[5])`, 'counts an offset by hand'],
  [`${READS_ALL} g(ARGV[at + 1])`, 'counts an offset by hand'],
])('the build refuses %s', ([code, reason]) => {
  expect(() => expandScript(code!, 'x.lua', cancel)).toThrow(reason)
})

test('the build refuses a module that reads the arguments', () => {
  expect(() => expandModule('return #ARGV', 'x.lua')).toThrow('Only a script may')
})

test('the scripts use no metadata that is not declared', () => {
  const undeclared = LUA.flatMap(({ file, code }) =>
    Array.from(code.matchAll(/\bmetadata\.(\w+)/g), ([, name]) => ({ file, name })),
  ).filter(({ name }) => ![...METADATA_FIELDS, ...ENQUEUE_INSTRUCTIONS].includes(name!))
  expect(undeclared).toEqual([])
})

// Lua would find this out only when the line runs.
test('the scripts call no function that its module lacks', () => {
  const has = (module: string, name: string) =>
    new RegExp(`\\b${name}\\b`).test(LUA.find(({ file }) => file === `lib/${module.replace('.', '/')}.lua`)!.code)
  const missing = LUA.flatMap(({ file, code }) => {
    const aliases = [...code.matchAll(/local ([\w, ]+) =\s+(require\(.*\))$/gm)].flatMap(([, names, values]) =>
      names!.split(', ').map((alias, at) => [alias, values!.split(', ')[at]]),
    )
    const inlined = aliases.reduce(
      (text, [alias, required]) => text.replace(new RegExp(`(?<![\\w.'])${alias}\\.`, 'g'), `${required}.`),
      code,
    )
    return [...inlined.matchAll(/require\('([\w.]+)'\)\.(\w+)\(/g)]
      .filter(([, module, name]) => !has(module!, name!))
      .map(([call]) => `${file}: ${call}`)
  })
  expect(missing).toEqual([])
})

test('each option of a queue has a rule for merging', () => {
  const { code } = LUA.find(({ file }) => file === 'lib/limits/merge.lua')!
  const rules = /^merge\.workers = fields\(\{(.*?)^\}\)/ms.exec(code)![1]!
  expect(Object.keys(policyRules).filter((option) => !rules.includes(`\n  ${option} = `))).toEqual([])
})

test('a field needs full settlement unless it is declared not to', () => {
  expect(completesInBatch({})).toBe(true)
  expect(completesInBatch({ priority: 1, group: 'g' })).toBe(true)
  expect(completesInBatch({ priority: 1, key: 'k' })).toBe(false)
  expect(completesInBatch({ fromALaterRelease: 1 } as never)).toBe(false)
})

test('a job that has run before completes with a batch, unless it has a group or an open family', () => {
  expect(completesInBatch({ failed: 1, runs: 1, noteBytes: 90, families: 0 })).toBe(true)
  expect(completesInBatch({ failed: 1, group: 'g' })).toBe(false)
  expect(completesInBatch({ noteBytes: 90, families: 1 })).toBe(false)
  expect(completesInBatch({ failed: 1, crashes: 1 })).toBe(false)
})
