// The page's script imports this file too, so it uses nothing of Node's.

const ASCII = /^[ -~]*$/
/** Lower-case Latin-1 and Cyrillic letters, none of which has another form. */
const FOLDED = /^[ -~à-ÿа-џ]*$/

/**
 * A text without what a reader takes no notice of: case, the composition of accents, and runs of white space. It is
 * Unicode's full case folding, so `ß` is `ss`. Turkish pairs its dotted and dotless i otherwise, so all four are `i`.
 */
export function fold(text: string): string {
  const lower = text.toLowerCase()
  if (ASCII.test(lower) && !lower.includes('  ')) return lower
  const folded = FOLDED.test(lower)
    ? lower
    : lower.normalize('NFD').toUpperCase().toLowerCase().replaceAll('ς', 'σ').replaceAll('i\u0307', 'i').normalize()
  return folded.replace(/\s\s+|[^\S ]/g, ' ')
}
