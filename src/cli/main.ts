#!/usr/bin/env node
import { createProgram } from './program.ts'
import { reportFailure } from './failure.ts'

// A reader that has seen enough, such as `head`, is no failure.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') process.exitCode = stream === process.stdout ? reportFailure(error) : 2
  })
}

try {
  await createProgram().parseAsync()
} catch (error) {
  process.exitCode = reportFailure(error)
}

// A worker's module may have left its own pools and timers open, so the process does not wait to run dry.
for (const stream of [process.stdout, process.stderr]) await new Promise((flushed) => stream.write('', flushed))
process.exit()
