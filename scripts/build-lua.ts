// Embeds the Lua scripts in the package. Each is joined with the modules that it requires, which load on first use, so
// that a call pays only for the features that it touches.

import { createHash } from 'node:crypto'
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { basename } from 'node:path'
import { type Part, partsOf, reachableParts } from './lua/parts.ts'
import { calls, expandModule, expandScript } from './lua/protocol.ts'

const LUA = 'src/store/lua'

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

/**
 * Nearly every module has a local for `core.call`, and for `core.queue`. They share one instead, which spares each a call,
 * and the server an allocation for each function that uses it.
 */
function sharingLocals(name: string, code: string): string {
  const shared = code.replace(/^local (call|queue) = (require\('core\.\1'\))$/gm, 'if not $1 then $2 end')
  return /^core\.(call|queue)$/.test(name) ? shared.replace(/^local (call|queue) =/m, '$1 =') : shared
}

/** A module's table is made with room for its functions. To grow a table costs more than a server's command does. */
function presized(name: string, code: string, parts: readonly Part[]): string {
  const room = '_=nil,'.repeat(parts.filter(({ defines }) => defines?.startsWith('.')).length)
  return code.replace(`local ${name.split('.')[1]} = {`, (opening) => opening + room)
}

function withoutComments(path: string): string {
  return readFileSync(path, 'utf8').replace(/^ *(--.*)?\n/gm, '')
}

function unindented(code: string): string {
  return code.replace(/^ +/gm, '')
}

const modules = new Map<string, Part[]>()

function load(name: string): Part[] {
  const file = `${LUA}/lib/${name.replace('.', '/')}.lua`
  if (!modules.has(name))
    modules.set(name, partsOf(name, expandModule(withoutComments(file), file).replace(/^return /m, 'module = ')))
  return modules.get(name)!
}

/** A module's branch of the loader, in pieces. */
function branchOf(name: string, parts: readonly Part[]): string[] {
  const pieces = parts.map(({ code }) => sharingLocals(name, presized(name, code, parts)))
  return [`elseif name == '${name}' then\n${pieces[0]}`, ...pieces.slice(1)]
}

function writes(source: string): boolean {
  return !/^#!.*no-writes/.test(source)
}

function guarded(body: string): string {
  return `local succeeded, reply = pcall(function()\n${body}end)
if succeeded then return reply end
require('core.failure')(reply)`
}

/** Those that are most used go first, and then those nearest the script. */
function branchesFor(body: string, unguarded: string): string[] {
  // Only a failure on a queue starts a repair.
  const hasQueue = reachableParts(unguarded, load).has('core.queue')
  const reached = reachableParts(body, (name) => (hasQueue || name !== 'repair.progress' ? load(name) : []))
  const names = new Set([...MOST_USED, ...reached.keys()])
  return [...names].flatMap((name) => (reached.get(name)?.length ? branchOf(name, reached.get(name)!) : []))
}

/** By piece of Lua: the name of the constant that has it, so that the package has each piece once. */
const constants = new Map<string, string>()

function constantOf(piece: string): string {
  if (!constants.has(piece)) constants.set(piece, `p${constants.size}`)
  return constants.get(piece)!
}

/** The script's export. It is marked pure, so that a bundle, such as the heartbeat's, has only the scripts that it uses. */
function exportOf(name: string): string {
  const path = `${LUA}/scripts/${name}.lua`
  const declared = calls.get(name)
  if (!declared) throw new Error(`${path} has no call of that name in src/protocol/calls.`)
  const code = expandScript(withoutComments(path), path, declared.call)
  const [shebang = '', ...lines] = sharingLocals(name, code).split('\n')
  const body = writes(shebang) ? guarded(lines.join('\n')) : lines.join('\n')
  const pieces = [`${shebang}\n`, LOADER_START, ...branchesFor(body, lines.join('\n')), LOADER_END, body]
    .filter((piece) => piece !== '')
    .map((piece) => numbered(unindented(piece)))
  const sha = createHash('sha1').update(pieces.join('')).digest('hex')
  const source = `get source() { return [${pieces.map(constantOf).join()}].join('') }`
  const script = `{ sha: '${sha}', writes: ${writes(shebang)}, ${source}, call: ${name}Call }`
  return `import { ${name} as ${name}Call } from '../../protocol/calls/${declared.file}'
export const ${name}: Script & { call: typeof ${name}Call } = /* @__PURE__ */ (() => (${script}))()\n`
}

export function buildLua(): void {
  const names = new Set([...readdirSync(`${LUA}/scripts`).map((file) => basename(file, '.lua')), ...calls.keys()])
  const exports = Array.from(names, exportOf)
  const unknown = MOST_USED.find((name) => !modules.has(name))
  if (unknown) throw new Error(`MOST_USED has ${unknown}, which no script requires.`)
  const pieces = Array.from(constants, ([piece, name]) => `const ${name}: string = ${JSON.stringify(piece)}\n`)
  mkdirSync('src/store/generated', { recursive: true })
  const head = `import type { Script } from '../../protocol/transport.ts'\n\n`
  writeFileSync('src/store/generated/scripts.ts', [head, ...pieces, ...exports].join(''))
}
