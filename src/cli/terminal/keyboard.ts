// mpirun's stdin, read only as fast as the job asks for it, and from a terminal only in the foreground.

import type { Readable } from 'node:stream';
import { ReadStream } from 'node:tty';
import { readStat } from '../../odls/processes.ts';
import { kindOf, openInput, type Input } from './descriptors.ts';

/** A shell sends no signal when it brings a running job to the foreground. */
const FOREGROUND_POLL_MS = 250;

function isInForeground(): boolean {
  const [, , group, , , foregroundGroup] = readStat(process.pid)!.fields;
  return foregroundGroup === group || foregroundGroup === '-1';
}

export class Keyboard {
  private credit = 0;
  private state: 'unopened' | 'open' | 'ended' = 'unopened';
  private stream?: Readable;
  private input?: Input;
  private poll?: NodeJS.Timeout;

  constructor(
    private readonly payloadDir: string,
    private readonly send: (bytes: Uint8Array | null) => void,
    private readonly failed: (reason: string) => void,
  ) {}

  want(bytes: number): void {
    this.credit += bytes;
    if (this.state === 'unopened') this.open();
    else if (this.credit > 0) this.stream?.resume();
  }

  /** Reading a terminal from the background would stop us. Call around anything that may put us there. */
  reconsider(mayRead = true): void {
    if (this.state !== 'open' || this.input) return;
    clearTimeout(this.poll);
    if (mayRead && isInForeground()) return void (this.stream ?? this.read(new ReadStream(0)));
    this.stream?.destroy();
    this.stream = undefined;
    if (mayRead) this.poll = setTimeout(() => this.reconsider(), FOREGROUND_POLL_MS);
  }

  async close(): Promise<void> {
    this.reconsider(false);
    this.state = 'ended';
    await this.input?.close();
  }

  private open(): void {
    const kind = kindOf(0);
    this.state = 'open';
    if (kind === 'null') return this.end();
    if (kind === 'terminal') return this.reconsider();
    this.input = openInput(this.payloadDir);
    this.read(this.input.stream);
  }

  private read(stream: Readable): void {
    this.stream = stream;
    stream.on('end', () => this.end());
    stream.on('data', (bytes: Buffer) => {
      if ((this.credit -= bytes.length) <= 0) stream.pause();
      this.send(bytes);
    });
    stream.on('error', (error: NodeJS.ErrnoException) => {
      // A terminal that has hung up, or the write-only stdin that nohup leaves, is just the end of input.
      if (!this.input || error.code === 'EBADF') this.end();
      else this.failed(`cannot read stdin: ${error.message}`);
    });
  }

  private end(): void {
    if (this.state !== 'open') return;
    this.state = 'ended';
    this.send(null);
  }
}
