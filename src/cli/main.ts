#!/usr/bin/env node
import { EXIT_FAILED, reportFailure } from './failure.ts'
import { createProgram } from './program.ts'

// A reader that has seen enough, such as `head`, is no failure.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') process.exitCode = stream === process.stdout ? reportFailure(error) : EXIT_FAILED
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
