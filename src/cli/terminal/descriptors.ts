// Writes to the caller's descriptors without blocking us, and without changing their flags, which the
// caller shares. A pipe or terminal is opened afresh for writing; all else is left to Node's thread pool.

import {
  appendFile,
  closeSync,
  constants,
  fstatSync,
  openSync,
  readlinkSync,
  writeSync,
  writev,
} from 'node:fs';
import { Socket } from 'node:net';
import { isatty, WriteStream } from 'node:tty';
import { defined } from '../../core/assert.ts';
import { bytesOf, type ByteText } from '../../core/byte-text.ts';
import type { TerminalSize } from '../../core/process-setup.ts';
import { sizeOf, skipBytes } from '../../core/pieces.ts';

/** Node cannot wait for a terminal to take more, nor for a descriptor that the caller made non-blocking. */
const RETRY_MS = 2;
/** A thread's write says how far it got only when it returns, so a reader that may stop is given small ones. */
const SOCKET_WRITE_BYTES = 64 * 1024;

export type Kind = 'file' | 'null' | 'terminal' | 'pipe' | 'other';

export interface Descriptor {
  readonly fd: number;
  readonly kind: Kind;
  /** Equal for two that lead to one place. */
  readonly identity: string;
}

/** A file that is opened for each write, so that a DVM's thousands of jobs hold no descriptor. */
export interface NamedFile {
  readonly kind: 'named';
  /** Its path. */
  readonly identity: ByteText;
}

export type Destination = Descriptor | NamedFile;

/** This blocks on a dead mount, so it is for a command's start. */
export function describeDescriptor(fd: number): Descriptor {
  const stats = fstatSync(fd);
  const identity = `${stats.dev} ${stats.ino}`;
  if (stats.isSocket()) return { fd, identity, kind: 'other' };
  const target = stats.isFile() ? '' : readlinkSync(`/proc/self/fd/${fd}`);
  if (stats.isFIFO()) return { fd, identity, kind: 'pipe' };
  if (target === '/dev/null') return { fd, identity, kind: 'null' };
  return { fd, identity, kind: /^\/dev\/(pts\/\d|tty|console)/.test(target) ? 'terminal' : 'file' };
}

/** Fails where the descriptor was another user's, as after su. */
function reopen(fd: number): number | undefined {
  try {
    return openSync(`/proc/self/fd/${fd}`, constants.O_WRONLY | constants.O_NONBLOCK | constants.O_NOCTTY);
  } catch {
    return undefined;
  }
}

/** That of stdout as it is now, if it is a terminal. */
export function terminalSize(): TerminalSize | undefined {
  const fd = isatty(1) ? reopen(1) : undefined;
  if (fd === undefined) return undefined;
  const terminal = new WriteStream(fd);
  const [columns, rows] = terminal.getWindowSize();
  terminal.destroy();
  // Node has opened the terminal once more, for itself.
  closeSync(fd);
  return rows > 0 && columns > 0 ? { rows, columns } : undefined;
}

type Done = (error?: NodeJS.ErrnoException | null) => void;

export interface Output {
  /** One at a time. `done` is never called before this returns. */
  write(pieces: Uint8Array[], done: Done): void;
  /** Gives up the write that is under way, and this Output. Returns how many of its bytes were not taken. */
  cancel(): number;
}

type WriteSome = (
  pieces: Uint8Array[],
  done: (error: NodeJS.ErrnoException | null, count: number) => void,
) => void;

function repeatingOutput(writeSome: WriteSome, release = (): void => {}): Output {
  let rest: Uint8Array[] = [];
  function writeRest(done: Done): void {
    if (rest.length === 0) return;
    writeSome(rest, (error, count) => {
      if (rest.length === 0) return;
      if (error?.code === 'EAGAIN') return void setTimeout(writeRest, RETRY_MS, done);
      if (error) return done(error);
      rest = skipBytes(rest, count);
      if (rest.length === 0) done();
      else writeRest(done);
    });
  }
  return {
    write(pieces, done) {
      rest = pieces;
      writeRest(done);
    },
    cancel() {
      const unwritten = sizeOf(rest);
      rest = [];
      release();
      return unwritten;
    },
  };
}

/** For a descriptor that never blocks. */
function writeAtOnce(fd: number): WriteSome {
  return ([first], done) => {
    try {
      process.nextTick(done, null, writeSync(fd, defined(first)));
    } catch (error) {
      process.nextTick(done, error, 0);
    }
  };
}

function pipeOutput(fd: number): Output {
  const socket = new Socket({ fd, readable: false }).on('error', () => {});
  return {
    write(pieces, done) {
      socket.cork();
      for (const piece of pieces.slice(0, -1)) socket.write(piece);
      socket.write(defined(pieces.at(-1)), done);
      socket.uncork();
    },
    cancel() {
      // Node tells how much of a write is left only through its handle.
      const { _handle: handle } = socket as Socket & { _handle?: { writeQueueSize?: number } };
      const unwritten = handle?.writeQueueSize ?? Infinity;
      socket.destroy();
      return unwritten;
    },
  };
}

function appendTo(path: ByteText): WriteSome {
  return (pieces, done) =>
    appendFile(bytesOf(path), Buffer.concat(pieces), (error) => done(error, sizeOf(pieces)));
}

export function openOutput(destination: Destination): Output {
  if (destination.kind === 'named') return repeatingOutput(appendTo(destination.identity));
  const { fd, kind } = destination;
  if (kind === 'null') return repeatingOutput(writeAtOnce(fd));
  if (kind === 'file') return repeatingOutput((pieces, done) => writev(fd, pieces, done));
  const fresh = kind === 'other' ? undefined : reopen(fd);
  if (fresh === undefined)
    return repeatingOutput(([first], done) =>
      writev(fd, [defined(first).subarray(0, SOCKET_WRITE_BYTES)], done),
    );
  return kind === 'pipe' ? pipeOutput(fresh) : repeatingOutput(writeAtOnce(fresh), () => closeSync(fresh));
}
