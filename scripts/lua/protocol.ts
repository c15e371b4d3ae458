// Gives Lua the names that src/protocol declares. Each is replaced by its value, so none costs anything at run time.
//
//   ARG.<name>               an argument of this script, and `ARG.COUNT` their number
//   FIELD.<layout>.<name>    a position in a layout, from 1, and `FIELD.<layout>.COUNT` their number
//   CONST.<NAME>             an export of constants.ts
//   counters.<name>          one of the queue's counters. `FIELD.counters` has their positions
//   CLOCK_OFFSET             the milliseconds by which a test has moved the clock

import { readdirSync } from 'node:fs'
import { pathToFileURL } from 'node:url'
import * as constants from '../../src/protocol/constants.ts'
import { COUNTER_NAMES } from '../../src/protocol/counters.ts'
import { type Call, type Fields, Layout, leadingArguments } from '../../src/protocol/layout.ts'

interface DeclaredCall {
  file: string
  call: Call<Fields, unknown>
}

export const calls: Map<string, DeclaredCall> = new Map()
const values = new Map<string, unknown>(Object.entries(constants))
const layouts = new Map<string, { names: readonly string[] }>([['counters', { names: COUNTER_NAMES }]])

for (const file of readdirSync('src/protocol/calls')) {
  const exported = (await import(pathToFileURL(`src/protocol/calls/${file}`).href)) as Record<string, object>
  for (const [name, value] of Object.entries(exported)) {
    if (calls.has(name) || layouts.has(name)) throw new Error(`src/protocol/calls declares ${name} twice.`)
    if (value instanceof Layout) layouts.set(name, value as Layout<Fields>)
    else if ('once' in value) calls.set(name, { file, call: value as DeclaredCall['call'] })
  }
}

function literal(value: unknown): string {
  if (Array.isArray(value)) return `{${value.map(literal).join(',')}}`
  if (typeof value !== 'object') return JSON.stringify(value)
  const fields = Object.entries(value!).map(([name, item]) => `[${literal(name)}]=${literal(item)}`)
  return `{${fields.join(',')}}`
}

function positionIn(names: readonly string[] | undefined, name: string, where: string): number {
  const position = name === 'COUNT' ? names?.length : (names?.indexOf(name) ?? -1) + 1
  if (!position) throw new Error(`${where} is not declared in src/protocol.`)
  return position
}

function expandShared(code: string, file: string): string {
  const misplaced = COUNTER_NAMES.find((name) => new RegExp(`\\bstate\\.${name}\\b`).test(code))
  if (misplaced) throw new Error(`${file} reads state.${misplaced}, which is among the queue's counters.`)
  return code
    .replace(/\bFIELD\.(\w+)\.(\w+)/g, (used, layout: string, name: string) =>
      String(positionIn(layouts.get(layout)?.names, name, `${file}: ${used}`)),
    )
    .replace(/\bCONST\.(\w+)/g, (used, name: string) => {
      if (!values.has(name)) throw new Error(`${file}: ${used} is not declared in src/protocol/constants.ts.`)
      return literal(values.get(name))
    })
    .replace(
      /\bcounters\.(\w+)/g,
      (used, name: string) => `counters[${positionIn(COUNTER_NAMES, name, `${file}: ${used}`)}]`,
    )
    .replace(/\bCLOCK_OFFSET\b/g, 'ARGV[1]')
}

export function expandModule(code: string, file: string): string {
  if (/\bARGV?\b/.test(code)) throw new Error(`${file} reads the arguments. Only a script may: let it pass them in.`)
  return expandShared(code, file)
}

export function expandScript(code: string, file: string, call: DeclaredCall['call']): string {
  if (/\bARGV\[(\d|[^\]]*[+-] \d)/.test(code)) throw new Error(`${file} counts an offset by hand. Use ARG or FIELD.`)
  const names = [...leadingArguments(call), ...call.args.names]
  const unread = names.slice(1).find((name) => !new RegExp(`\\bARG\\.${name}\\b`).test(code))
  if (unread) throw new Error(`${file} never reads ARG.${unread}.`)
  return expandShared(code, file).replace(/\bARG\.(\w+)/g, (used, name: string) => {
    const position = positionIn(names, name, `${file}: ${used}`)
    return name === 'COUNT' ? String(position) : `ARGV[${position}]`
  })
}
