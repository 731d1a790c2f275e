// How every command starts and ends.

import { closeSync, writeSync } from 'node:fs';
import { isUserError } from '../core/user-error.ts';

/** sysexits.h's EX_SOFTWARE. */
const INTERNAL_ERROR = 70;

/** At exit Node resets the modes of its terminal and pipes, under whoever uses them by then. */
export function exit(status: number): never {
  for (const fd of [0, 1, 2]) closeSync(fd);
  process.exit(status);
}

/** The shepherds clean up after any exit, so an error needs only to be told. */
export function runCommand(name: string, work: () => Promise<number>): void {
  const die = (error: unknown): void => {
    const text = isUserError(error)
      ? error.message.replaceAll('\n', '\n  ')
      : `internal error: ${(error as Error).stack}`;
    try {
      writeSync(2, `${name}: ${text}\n`);
    } finally {
      exit(isUserError(error) ? 1 : INTERNAL_ERROR);
    }
  };
  process.on('uncaughtException', die);
  work().then(exit, die);
}

/** For commands that have no job to look after while a reader is slow. */
export function printAll(fd: 1 | 2, text: string): Promise<void> {
  const stream = fd === 1 ? process.stdout : process.stderr;
  if (stream.listenerCount('error') === 0) stream.on('error', () => exit(1));
  return new Promise((resolve) => stream.write(text, () => resolve()));
}
