// A script has only the Lua that it can reach. A function that is wrongly left out would be missed only when it is called.
import { expect, test } from 'vitest'
import { partsOf, reachableParts } from '../../scripts/lua/parts.ts'
import * as scripts from '../../src/store/generated/scripts.ts'

const MODULES: Record<string, string> = {
  'a.shop': `local stock = require('a.stock')
local shop = {}
local function price()
  return stock.count()
end
local function audit()
  return require('a.books').read()
end
function shop.sell()
  return price()
end
function shop.close()
  return audit()
end
`,
  'a.stock': 'local stock = {}\nfunction stock.count()\nend\nfunction stock.order()\nend\n',
  'a.books': 'local books = {}\nfunction books.read()\nend\n',
}

function reached(script: string) {
  const parts = reachableParts(script, (name) => loaded.get(name)!)
  return Object.fromEntries(Array.from(parts, ([name, kept]) => [name, kept.flatMap(({ defines }) => defines ?? [])]))
}

const loaded = new Map(Object.entries(MODULES).map(([name, code]) => [name, partsOf(name, code)]))

test('the parts of a module add up to it', () => {
  for (const [name, parts] of loaded) expect(parts.map(({ code }) => code).join('')).toBe(MODULES[name])
})

test('a script gets the functions that it calls, and those that they call', () => {
  expect(reached(`require('a.shop').sell()`)).toEqual({ 'a.shop': ['price', '.sell'], 'a.stock': ['.count'] })
  expect(reached(`local shop = require('a.shop')\nrun(shop.close)`)).toEqual({
    'a.shop': ['audit', '.close'],
    'a.stock': [],
    'a.books': ['.read'],
  })
})

test('a module that is indexed stays whole', () => {
  expect(reached(`local stock = require('a.stock')\nstock[verb]()`)).toEqual({ 'a.stock': ['.count', '.order'] })
})

// A module's table goes by the same name in every file, so this finds a call however the module was handed over.
test('no built script calls a function that the build has left out of it', () => {
  const definedIn = (source: string) => new Set(source.match(/(?<=^function )\w+\.\w+/gm))
  const sources = Object.entries(scripts).map(([name, { source }]) => ({ name, source }))
  const known = definedIn(sources.map(({ source }) => source).join('\n'))
  const missing = sources.flatMap(({ name, source }) => {
    const [defined, calls] = [definedIn(source), source.matchAll(/(\w+)(?:'\))?(\.\w+)\(/g)]
    return Array.from(calls, ([, module, member]) => `${module}${member}`)
      .filter((call) => known.has(call) && !defined.has(call))
      .map((call) => `${name}: ${call}`)
  })
  expect(known.size).toBeGreaterThan(300)
  // Only a script that changes a queue can begin a repair.
  expect(missing.filter((call) => !call.endsWith('progress.beginAfterFailure'))).toEqual([])
})
