import { readdirSync, readFileSync } from 'node:fs'
import type { Metafile } from 'esbuild'

/** The licences of the libraries in a bundle, as comments: they ask to travel with the code. */
export function licencesOf({ inputs }: Metafile): string {
  const folders = Object.keys(inputs).flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? [])
  const comments = [...new Set(folders)].sort().map((folder) => {
    const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name))
    if (!file) throw new Error(`${folder} is bundled, but has no licence file.`)
    return `/*! ${folder.split('node_modules/').at(-1)}\n${readFileSync(`${folder}/${file}`, 'utf8')}*/\n`
  })
  // A browser hashes a script with LF line ends.
  return comments.join('').replaceAll('\r', '')
}
