// Arguments and replies travel by position, which is fast. A layout names the positions once, for both languages:
// TypeScript reads and writes through it, and the build gives Lua its offsets (scripts/lua/protocol.ts).

/** Reads a script's reply, or one item of it. */
export interface Reader<Value> {
  read(raw: unknown): Value
}

/** How one value is sent and read. */
export interface Field<Value> extends Reader<Value> {
  write(value: Value): string
}

export const text: Field<string> = { write: (value) => value, read: (raw) => (raw as string | Buffer).toString() }

export const number: Field<number> = { write: String, read: Number }

/** `'1'` or `''` as an argument. In a reply, Lua's `true` and `false` will do too. */
export const flag: Field<boolean> = { write: (value) => (value ? '1' : ''), read: Boolean }

/** An item of a reply that needs no reading, such as a list of strings. */
export function asIs<Value>(): Reader<Value> {
  return { read: (raw) => raw as Value }
}

export function oneOf<Value extends string>(): Field<Value> {
  return text as Field<Value>
}

export function json<Value>(): Field<Value> {
  return { write: (value) => JSON.stringify(value), read: (raw) => JSON.parse(text.read(raw)) as Value }
}

/** A value that is missing travels as `''`, or in a reply also as Lua's `false`. */
export function optional<Value>(field: Reader<Value>): Field<Value | undefined> {
  return {
    write: (value) => (value === undefined ? '' : (field as Field<Value>).write(value)),
    read: (raw) => (raw === null || (raw as { length?: number }).length === 0 ? undefined : field.read(raw)),
  }
}

export function listOf<Value>(item: Reader<Value>): Reader<Value[]> {
  return { read: (raw) => (raw as unknown[]).map((each) => item.read(each)) }
}

/** A flat list of names and values, as a hash gives. */
export const pairs: Reader<[name: string, value: string][]> = {
  read(raw) {
    const flat = raw as string[]
    return Array.from({ length: flat.length / 2 }, (_, at) => [flat[2 * at]!, flat[2 * at + 1]!])
  },
}

export type Fields = Record<string, Reader<unknown>>

export type ValuesOf<Named extends Fields> = { [Name in keyof Named]: ReturnType<Named[Name]['read']> }

/** Named fields, in the order that they travel. Lua has `FIELD.<export>.<field>`, from 1, and `FIELD.<export>.COUNT`. */
export class Layout<Named extends Fields> implements Reader<ValuesOf<Named>> {
  readonly names: readonly string[]
  readonly #fields: Field<unknown>[]
  readonly #blank: Record<string, unknown>

  constructor(fields: Named) {
    this.names = Object.keys(fields)
    this.#blank = Object.fromEntries(this.names.map((name) => [name, undefined]))
    this.#fields = Object.values(fields) as Field<unknown>[]
  }

  /** Puts the values into `args`, by default at its end. */
  write(args: string[], values: ValuesOf<Named>, from: number = args.length): string[] {
    const { names } = this
    for (let at = 0; at < names.length; at++) {
      const [field, value] = [this.#fields[at]!, values[names[at]!]]
      args[from + at] = field === text ? (value as string) : field === number ? String(value) : field.write(value)
    }
    return args
  }

  /** Appends the rows, one after another. */
  writeAll(rows: readonly ValuesOf<Named>[], args: string[] = []): string[] {
    for (const row of rows) this.write(args, row)
    return args
  }

  read(raw: unknown): ValuesOf<Named> {
    const values = { ...this.#blank }
    for (let at = 0; at < this.names.length; at++)
      values[this.names[at]!] = this.#fields[at]!.read((raw as unknown[])[at])
    return values as ValuesOf<Named>
  }
}

export function layout<Named extends Fields>(fields: Named): Layout<Named> {
  return new Layout(fields)
}

/** The contract of the script that has the same name as its export. */
export interface Call<Args extends Fields, Reply> {
  /** Lua has each as `ARG.<name>`. Any further arguments, the `rest`, come after `ARG.COUNT`. */
  readonly args: Layout<Args>
  readonly reply: Reader<Reply>
  /** Whether the script needs a receipt, `ARG.ticket`, to be safe to send twice. Its reply is then one string. */
  readonly once: boolean
}

export function call<Args extends Fields = Record<never, never>, Reply = void>(contract: {
  args?: Args
  reply?: Reader<Reply>
  once?: true
}): Call<Args, Reply> {
  const { args = {} as Args, reply = { read: () => undefined as Reply }, once = false } = contract
  return { args: layout(args), reply, once }
}

/** Every call starts with these, which the store fills in. Only a call with `once` has the ticket. */
export function leadingArguments({ once }: { once: boolean }): string[] {
  return once ? ['clock', 'ticket'] : ['clock']
}
