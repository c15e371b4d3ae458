// Finds the Lua that a script can reach. The server keeps every script compiled in one heap, and each call pays for the
// size of that heap, so a script gets only the functions that it may call.

/** A top-level function of a module, or the statements between two of them. */
export interface Part {
  readonly module: string
  readonly code: string
  /** Its name, if it is a function: `.name` for one that the module exports. */
  readonly defines: string | undefined
}

/** Splits formatted code, in which only a top-level function starts with `function` and ends with `end` at the margin. */
export function partsOf(module: string, code: string): Part[] {
  const pieces = code.split(/^((?:local )?function [^]*?^end\n)/m)
  return pieces.map((piece) => ({
    module,
    code: piece,
    defines: /^(?:local function (\w+)|function \w+(\.\w+))\(/.exec(piece)?.slice(1).join(''),
  }))
}

function requiredBy(code: string): string[] {
  return Array.from(code.matchAll(/require\('([\w.]+)'\)/g), ([, name]) => name!)
}

/**
 * The parts that `script` can reach, by module, with those nearest the script first.
 *
 * It goes by names, and errs toward keeping. A mention of `.name` keeps the function of that name in the mentioning
 * module, and in every module that the same file requires. Indexing a module, as in `walks[kind]`, keeps all of it.
 */
export function reachableParts(script: string, load: (module: string) => readonly Part[]): Map<string, Part[]> {
  const kept = new Set<Part>([{ module: '', code: script, defines: undefined }])
  const modules = new Set<string>()
  const keep = (module: string, isWanted: (name: string | undefined) => boolean): void => {
    for (const part of load(module)) if (isWanted(part.defines)) kept.add(part)
  }
  for (const { module, code } of kept) {
    const words = new Set(code.match(/\.?\w+/g))
    const file = module ? load(module).map((part) => part.code) : [script]
    for (const required of requiredBy(code)) {
      modules.add(required)
      keep(required, (name) => name === undefined)
    }
    for (const other of new Set([...file.flatMap(requiredBy), module].filter(Boolean))) {
      const isIndexed = new RegExp(`\\b${other.split('.')[1]}('\\))?\\[`).test(code)
      keep(other, (name) => name?.startsWith('.') === true && (isIndexed || words.has(name)))
    }
    if (module) keep(module, (name) => name !== undefined && words.has(name))
  }
  return new Map(Array.from(modules, (module) => [module, load(module).filter((part) => kept.has(part))]))
}
