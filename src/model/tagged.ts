// The page's script imports this file too, so it uses nothing of Node's.

/** Any job data as JSON. Plain JSON is itself, and every other value is a `Tag`. */
export type Tagged = null | boolean | number | string | Tagged[] | Tag | { [field: string]: Tagged }

export interface Tag {
  $type: string
  value?: Tagged
}

/** A value that holds others, opened for showing. Items of arrays and sets have no label. */
export interface Branch {
  open: string
  close: string
  size: number
  child(index: number): { label?: string; value: Tagged }
}

function isTag(value: Tagged): value is Tag {
  return typeof value === 'object' && value !== null && '$type' in value
}

export function branch(value: Tagged): Branch | undefined {
  if (typeof value !== 'object' || value === null) return undefined
  if (Array.isArray(value)) return items('[', value)
  if (!isTag(value)) return fields('{', value)
  if (value.$type === 'Object') return fields('{', value.value as Record<string, Tagged>)
  if (value.$type === 'SparseArray') return fields('Array {', value.value as Record<string, Tagged>)
  if (value.$type === 'Set') return items('Set [', value.value as Tagged[])
  if (value.$type !== 'Map') return undefined
  const entries = value.value as [Tagged, Tagged][]
  return {
    open: 'Map {',
    close: '}',
    size: entries.length,
    child: (index) => ({ label: `${preview(entries[index]![0], 200)} =>`, value: entries[index]![1] }),
  }
}

function items(open: string, values: Tagged[]): Branch {
  return { open, close: ']', size: values.length, child: (index) => ({ value: values[index]! }) }
}

function fields(open: string, object: Record<string, Tagged>): Branch {
  const names = Object.keys(object)
  const label = (name: string): string => (/^[\w$]{1,200}$/.test(name) ? name : preview(name, 200))
  return {
    open,
    close: '}',
    size: names.length,
    child: (index) => ({ label: `${label(names[index]!)}:`, value: object[names[index]!]! }),
  }
}

/** A value that is no `Branch`, written as in JavaScript. */
export function literal(value: Tagged): string {
  if (!isTag(value)) return JSON.stringify(value)
  const text = (value.value ?? '') as string
  switch (value.$type) {
    case 'undefined':
      return 'undefined'
    case 'Number':
    case 'RegExp':
      return text
    case 'BigInt':
      return `${text}n`
    case 'Buffer':
      return `Buffer(base64 ${text})`
    case 'Ref':
      return `<same as ${text}>`
    default:
      return `${value.$type}(${text})`
  }
}

/** A value on one line of at most `length` characters. It stops reading once the line is full. */
export function preview(value: Tagged, length: number): string {
  let line = ''
  const write = (part: Tagged): void => {
    const parts = branch(part)
    if (!parts) {
      line += literal(typeof part === 'string' ? part.slice(0, length) : part)
      return
    }
    const space = parts.close === '}' && parts.size > 0 ? ' ' : ''
    line += parts.open + space
    for (let index = 0; index < parts.size && line.length <= length; index++) {
      const { label, value: child } = parts.child(index)
      line += (index > 0 ? ', ' : '') + (label === undefined ? '' : `${label} `)
      write(child)
    }
    line += space + parts.close
  }
  write(value)
  return line.length > length ? `${line.slice(0, length - 1).toWellFormed()}…` : line
}
