// Streams on the caller's descriptors that never block us and never change their flags, which the caller
// shares. A pipe or terminal is opened afresh; whatever cannot be is left to a `cat` that may block.

import { spawn, type ChildProcess, type StdioOptions } from 'node:child_process';
import { constants, createReadStream, fstatSync, openSync, readlinkSync, writeSync } from 'node:fs';
import { Socket } from 'node:net';
import { Writable, type Readable } from 'node:stream';

/** Node cannot wait for a terminal to take more without blocking. */
const TERMINAL_RETRY_MS = 2;

type Kind = 'file' | 'null' | 'terminal' | 'pipe' | 'other';

export function kindOf(fd: number): Kind {
  const stats = fstatSync(fd);
  if (stats.isSocket()) return 'other';
  const target = stats.isFile() ? '' : readlinkSync(`/proc/self/fd/${fd}`);
  // A named pipe that is opened afresh would miss the end of its input.
  if (stats.isFIFO()) return target.startsWith('pipe:') ? 'pipe' : 'other';
  if (target === '/dev/null') return 'null';
  return /^\/dev\/(pts\/\d|tty|console)/.test(target) ? 'terminal' : 'file';
}

export function areSameFile(a: number, b: number): boolean {
  const [first, second] = [fstatSync(a), fstatSync(b)];
  return first.dev === second.dev && first.ino === second.ino;
}

/** Fails where the descriptor was another user's, as after su. */
function reopen(fd: number, mode: number): number | undefined {
  try {
    return openSync(`/proc/self/fd/${fd}`, mode | constants.O_NONBLOCK | constants.O_NOCTTY);
  } catch {
    return undefined;
  }
}

function startCat(payloadDir: string, stdio: StdioOptions): ChildProcess {
  return spawn(`${payloadDir}/shepherd`, ['tie', 'cat'], { stdio, detached: true, env: {} });
}

function directWriter(fd: number): Writable {
  const write = (bytes: Buffer, done: (error?: Error) => void): void => {
    try {
      while (bytes.length > 0) bytes = bytes.subarray(writeSync(fd, bytes));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EAGAIN') return done(error as Error);
      return void setTimeout(write, TERMINAL_RETRY_MS, bytes, done);
    }
    done();
  };
  return new Writable({ write: (bytes: Buffer, _, done) => write(bytes, done) });
}

export interface Output {
  readonly stream: Writable;
  /** Resolves once what was written has left this process's care, or `abandon` has dropped it. */
  close(abandon: boolean): Promise<void>;
}

export function openOutput(fd: number, payloadDir: string): Output {
  const kind = kindOf(fd);
  const fresh = kind === 'pipe' || kind === 'terminal' ? reopen(fd, constants.O_WRONLY) : undefined;
  const close = (): Promise<void> => Promise.resolve();
  if (kind === 'file' || kind === 'null') return { stream: directWriter(fd), close };
  if (fresh !== undefined)
    return {
      stream: kind === 'pipe' ? new Socket({ fd: fresh, readable: false }) : directWriter(fresh),
      close,
    };

  const cat = startCat(payloadDir, ['pipe', fd, 'ignore']);
  const stream = cat.stdin!;
  const gone = new Promise<void>((resolve) => {
    cat.on('exit', (code, signal) => {
      if (code !== 0 && signal !== 'SIGKILL')
        stream.emit('error', Object.assign(new Error('EPIPE'), { code: 'EPIPE' }));
      resolve();
    });
  });
  return { stream, close: (abandon) => (abandon ? cat.kill('SIGKILL') : stream.end(), gone) };
}

export interface Input {
  readonly stream: Readable;
  close(): Promise<void>;
}

/** For any stdin but a terminal. */
export function openInput(payloadDir: string): Input {
  const kind = kindOf(0);
  const fresh = kind === 'pipe' ? reopen(0, constants.O_RDONLY) : undefined;
  const close = (): Promise<void> => Promise.resolve();
  if (fresh !== undefined) return { stream: new Socket({ fd: fresh, writable: false }), close };
  if (kind === 'file')
    return { stream: createReadStream('', { fd: 0, autoClose: false, highWaterMark: 256 * 1024 }), close };
  const cat = startCat(payloadDir, [0, 'pipe', 'ignore']);
  const gone = new Promise<void>((resolve) => cat.on('exit', () => resolve()));
  return { stream: cat.stdout!, close: () => (cat.kill('SIGKILL'), gone) };
}
