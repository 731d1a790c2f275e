// mpirun's stdin, read only as fast as the job asks for it, and from a terminal only in the foreground.

import { read } from 'node:fs';
import { ReadStream } from 'node:tty';
import { readFront } from '../../core/front.ts';
import { readStat } from '../../odls/processes.ts';
import type { Kind } from './descriptors.ts';

/** A shell sends no signal when it brings a running job to the foreground, and SIGSTOP cannot be seen. */
const FOREGROUND_POLL_MS = 250;
/** Node cannot wait for a descriptor that the caller made non-blocking. */
const IDLE_INPUT_RETRY_MS = 20;
const READ_BYTES = 256 * 1024;

/** There is one read at a time. */
let readBuffer: Buffer | undefined;

/** For any stdin but a terminal. No bytes mean the end. */
function readInput(done: (error: NodeJS.ErrnoException | null, bytes: Buffer) => void): void {
  readBuffer ??= Buffer.allocUnsafe(READ_BYTES);
  read(0, readBuffer, 0, READ_BYTES, null, (error, count, buffer) => {
    if (error?.code === 'EAGAIN') return void setTimeout(readInput, IDLE_INPUT_RETRY_MS, done);
    done(error, Buffer.from(buffer.subarray(0, count)));
  });
}

/** The front is what the shell takes for the job. */
function isInForeground(): boolean {
  const [, , group, , , foregroundGroup] = readStat(readFront().pid)?.fields ?? [];
  return foregroundGroup === group || foregroundGroup === '-1';
}

export class StdinReader {
  private credit = 0;
  private state: 'unopened' | 'open' | 'ended' = 'unopened';
  private isReading = false;
  private terminal?: ReadStream;
  private poll?: NodeJS.Timeout;

  constructor(
    private readonly kind: Kind,
    /** Every key is passed on as it is typed, Ctrl-C too. */
    private readonly isRaw: boolean,
    private readonly send: (bytes: Uint8Array | null) => void,
    private readonly failed: (reason: string) => void,
  ) {}

  want(bytes: number): void {
    const isFirst = this.state === 'unopened';
    this.credit += bytes;
    if (isFirst) this.state = 'open';
    if (this.kind === 'null') this.end();
    else if (this.kind !== 'terminal') this.readMore();
    else if (isFirst) this.reconsider();
    else if (this.credit > 0) this.terminal?.resume();
  }

  /** What is typed while the job is in the background is for the shell. Call around anything that may put it there. */
  reconsider(mayRead = true): void {
    if (this.state !== 'open' || this.kind !== 'terminal') return;
    clearTimeout(this.poll);
    if (mayRead) this.poll = setTimeout(() => this.reconsider(), FOREGROUND_POLL_MS);
    if (mayRead && isInForeground()) {
      if (!this.terminal) this.openTerminal();
      return;
    }
    if (this.terminal?.isRaw) this.terminal.setRawMode(false);
    this.terminal?.destroy();
    this.terminal = undefined;
  }

  close(): void {
    this.reconsider(false);
    this.state = 'ended';
  }

  /** A terminal that has hung up is just the end of input. */
  private openTerminal(): void {
    try {
      this.terminal = new ReadStream(0);
    } catch {
      return this.end();
    }
    this.terminal.on('end', () => this.end()).on('error', () => this.end());
    if (this.isRaw) this.terminal.setRawMode(true);
    this.terminal?.on('data', (bytes: Buffer) => {
      this.pass(bytes);
      if (this.credit <= 0) this.terminal?.pause();
    });
  }

  private readMore(): void {
    if (this.state !== 'open' || this.isReading || this.credit <= 0) return;
    this.isReading = true;
    readInput((error, bytes) => {
      this.isReading = false;
      if (this.state !== 'open') return;
      // nohup leaves a stdin that is open only for writing, and a socket's other end may close abruptly.
      if (error && error.code !== 'EBADF' && error.code !== 'ECONNRESET')
        return this.failed(`cannot read stdin: ${error.message}`);
      if (error || bytes.length === 0) return this.end();
      this.pass(bytes);
      this.readMore();
    });
  }

  private pass(bytes: Buffer): void {
    this.credit -= bytes.length;
    this.send(bytes);
  }

  private end(): void {
    if (this.state !== 'open') return;
    this.close();
    this.send(null);
  }
}
