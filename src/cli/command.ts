// How every command starts and ends.

import { closeSync, writeSync } from 'node:fs';
import { Writable } from 'node:stream';
import { tellFront } from '../core/front.ts';
import { STREAMS } from '../core/output.ts';
import { stackOf } from '../core/scope.ts';
import { isUserError } from '../core/user-error.ts';
import { INTERNAL_ERROR } from '../hnp/exit-status.ts';

const RETRY_MS = 5;

export function exit(status: number): never {
  // Node would wait for its threads, and one may never come back from a reader or a dead mount.
  process.on('exit', () => {
    tellFront('exit', `${status}`);
    // At exit Node resets the modes of its terminal and pipes, under whoever uses them by then.
    for (const fd of [0, 1, 2]) closeSync(fd);
  });
  process.exit(status);
}

/** For commands that have no job to look after while a reader is slow. */
export function printAll(fd: 1 | 2, text: string | Buffer): void {
  let rest = Buffer.from(text);
  while (rest.length > 0) {
    try {
      rest = rest.subarray(writeSync(fd, rest));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EAGAIN') exit(1);
      // The caller has made the descriptor non-blocking.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, RETRY_MS);
    }
  }
}

/** Node's own make the caller's pipes non-blocking, and Node creates them whenever it closes any socket. */
function replaceStandardStreams(): void {
  for (const name of STREAMS) {
    let stream: Writable | undefined;
    const write = (bytes: Buffer, _: string, done: () => void): void => {
      printAll(name === 'stdout' ? 1 : 2, bytes);
      done();
    };
    Object.defineProperty(process, name, { get: () => (stream ??= new Writable({ write })) });
  }
}

/** The shepherds clean up after any exit, so an error needs only to be told. */
export function runCommand(name: string, work: () => Promise<number>): void {
  const die = (error: unknown): void => {
    const text = isUserError(error)
      ? error.message.replaceAll('\n', '\n  ')
      : `internal error: ${stackOf(error)}`;
    printAll(2, `${name}: ${text}\n`);
    exit(isUserError(error) ? 1 : INTERNAL_ERROR);
  };
  replaceStandardStreams();
  process.on('uncaughtException', die);
  work().then(exit, die);
}
