/** Errors that differ only in numbers and ids are of one kind. The dashboard's script imports this too. */
export function errorKind(error: string): string {
  return error.replace(/[\da-f-]{8,}|\w+/gi, (word) => (/\d/.test(word) ? '#' : word))
}
