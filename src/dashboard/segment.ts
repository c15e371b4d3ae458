// A queue's name as one segment of a path, before percent-encoding. That alone would not do: some proxies decode `%2F`,
// and browsers resolve `..` however it is spelled. The page's script imports this file too.

const ESCAPED = ['~', '/', '.']

export function toSegment(queue: string): string {
  return queue.replace(/[~/]|^\.(?=\.?$)/g, (character) => `~${ESCAPED.indexOf(character)}`)
}

export function fromSegment(segment: string): string {
  return segment.replace(/~([0-2])/g, (_escape, index: string) => ESCAPED[Number(index)]!)
}
