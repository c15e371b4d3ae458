// Embeds the Lua scripts in the package. Each is joined with the modules that it requires, which load on first use, so
// that a call pays only for the features that it touches.

import { createHash } from 'node:crypto'
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { basename } from 'node:path'
import { calls, expandModule, expandScript } from './lua/protocol.ts'

const LUA = 'src/store/lua'

/** Fields that only make a table's constructor reserve space. To grow a table costs more than a server's command does. */
function room(fields: number): string {
  return '_=nil,'.repeat(fields)
}

/** A module's table is made with room for its functions. */
function presized(name: string, code: string): string {
  const functions = code.split(`\nfunction ${name}.`).length - 1
  return code.replace(`local ${name} = {`, (opening) => opening + room(functions))
}

/**
 * Nearly every module has a local for `core.call`, and for `core.queue`. They share one instead, which spares each a call,
 * and the server an allocation for each function that uses it.
 */
function sharingLocals(name: string, code: string): string {
  const shared = code.replace(/^local (call|queue) = (require\('core\.\1'\))$/gm, 'if not $1 then $2 end')
  return /^core\.(call|queue)$/.test(name) ? shared.replace(/^local (call|queue) =/m, '$1 =') : shared
}

/** The modules that a plain job uses. The loader looks for a module from the top, so these go first. */
const MOST_USED = [
  'core.call',
  'core.queue',
  'core.once',
  'core.change',
  'core.stamp',
  'jobs.plain',
  'core.msText',
  'fetch.settle',
  'jobs.history',
  'fetch.claim',
  'jobs.waiting',
  'core.split',
  'jobs.bundles',
]

/** The most used go by number, so that the table of loaded modules need not grow for them. */
function numbered(code: string): string {
  return code.replace(/(?<=require\(|name == )'([\w.]+)'/g, (text, name: string) =>
    MOST_USED.includes(name) ? String(MOST_USED.indexOf(name) + 1) : text,
  )
}

// One function holds every module, since a function for each would have to be created anew on every call.
const LOADER_START = `local loaded, call, queue = {${MOST_USED.map(() => 'nil').join()}}
local function require(name)
local module = loaded[name]
if module ~= nil then return module
`
const LOADER_END = `else error('The build has left out ' .. name) end
loaded[name] = module
return module
end
`

/** By module: its branch of the loader. */
const branches = new Map<string, string>()

function branchOf(name: string): string {
  const file = `${LUA}/lib/${name.replace('.', '/')}.lua`
  if (!branches.has(name)) {
    const source = readFileSync(file, 'utf8').replace(/^return /m, 'module = ')
    const code = sharingLocals(name, presized(name.split('.')[1]!, expandModule(bare(source), file)))
    branches.set(name, `elseif name == '${name}' then\n${code}\n`)
  }
  return branches.get(name)!
}

/** Without comments or indentation. */
function bare(source: string): string {
  const lines = source.split('\n').map((line) => line.trim())
  return lines.filter((line) => line !== '' && !line.startsWith('--')).join('\n')
}

function writes(source: string): boolean {
  return !/^#!.*no-writes/.test(source)
}

function guarded(body: string): string {
  return `local succeeded, reply = pcall(function()\n${body}\nend)
if succeeded then return reply end
require('core.failure')(reply)`
}

function requiredBy(code: string): string[] {
  return Array.from(code.matchAll(/require\('([\w.]+)'\)/g), ([, name]) => name!)
}

/** Those that are most used, and then those nearest the script. The `unneeded` are left out, with all that only they use. */
function modulesOf(body: string, unneeded: readonly string[] = []): string[] {
  const modules = new Set(requiredBy(body))
  for (const name of modules)
    for (const other of requiredBy(branchOf(name))) if (!unneeded.includes(other)) modules.add(other)
  return [...new Set([...MOST_USED.filter((name) => modules.has(name)), ...modules])]
}

/**
 * Only a failure on a queue starts a repair. That module leads to all the others, which would take 350 KB of the server's
 * Lua heap for each script, and every call pays a little for the size of that heap.
 */
function unneededBy(code: string): string[] {
  return modulesOf(code).includes('core.queue') ? [] : ['repair.progress']
}

function constantOf(module: string): string {
  return module.replace('.', '_')
}

/**
 * The script's export. Its source is a sum of the modules' constants, so the package has each module once. It is marked
 * pure, so that a bundle, such as the heartbeat's, has only the scripts that it uses.
 */
function exportOf(name: string): string {
  const path = `${LUA}/scripts/${name}.lua`
  const declared = calls.get(name)
  if (!declared) throw new Error(`${path} has no call of that name in src/protocol/calls.`)
  const code = expandScript(bare(readFileSync(path, 'utf8')), path, declared.call)
  const [shebang = '', ...lines] = sharingLocals(name, code).split('\n')
  const body = writes(shebang) ? guarded(lines.join('\n')) : lines.join('\n')
  const [start, modules, end] = [
    `${shebang}\n${LOADER_START}`,
    modulesOf(body, unneededBy(lines.join('\n'))),
    LOADER_END + numbered(body),
  ]
  const sha = createHash('sha1')
    .update(start + numbered(modules.map(branchOf).join('')) + end)
    .digest('hex')
  const source = [JSON.stringify(start), ...modules.map(constantOf), JSON.stringify(end)].join(' + ')
  const script = `{ sha: '${sha}', writes: ${writes(shebang)}, source: ${source}, call: ${name}Call }`
  return `import { ${name} as ${name}Call } from '../../protocol/calls/${declared.file}'
export const ${name}: Script & { call: typeof ${name}Call } = /* @__PURE__ */ (() => (${script}))()\n`
}

export function buildLua(): void {
  const names = new Set([...readdirSync(`${LUA}/scripts`).map((file) => basename(file, '.lua')), ...calls.keys()])
  const exports = Array.from(names, exportOf)
  const unknown = MOST_USED.find((name) => !branches.has(name))
  if (unknown) throw new Error(`MOST_USED has ${unknown}, which no script requires.`)
  const constants = Array.from(
    branches,
    ([name, code]) => `const ${constantOf(name)}: string = ${JSON.stringify(numbered(code))}\n`,
  )
  mkdirSync('src/store/generated', { recursive: true })
  const head = `import type { Script } from '../../protocol/transport.ts'\n\n`
  writeFileSync('src/store/generated/scripts.ts', [head, ...constants, ...exports].join(''))
}
