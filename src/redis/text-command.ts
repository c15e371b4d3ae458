import { Command } from 'ioredis'

/** By an argument's size in bytes: what stands between it and the one before. */
const SEPARATORS = Array.from({ length: 512 }, (_, bytes) => separator(bytes))

function separator(bytes: number): string {
  return `\r\n$${bytes}\r\n`
}

/**
 * A command whose arguments are all strings, of which a batch has thousands. The client's own class would copy and convert
 * each, and join five strings for it.
 */
export class TextCommand extends Command {
  constructor(name: string, args: string[], options: ConstructorParameters<typeof Command>[2]) {
    super(name, [], options)
    this.args = args
  }

  override toWritable(): string {
    let text = `*${this.args.length + 1}${SEPARATORS[this.name.length]}${this.name}`
    for (const arg of this.args as string[]) {
      const bytes = Buffer.byteLength(arg)
      text += (SEPARATORS[bytes] ?? separator(bytes)) + arg
    }
    return `${text}\r\n`
  }
}
