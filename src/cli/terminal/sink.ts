// One of mpirun's outputs. It counts what the reader has yet to take, and can be told to give up on it.

import { kindOf, openOutput, type Output } from './descriptors.ts';

const NEWLINE = 10;

export interface SinkEvents {
  progressed(): void;
  failed(error: NodeJS.ErrnoException): void;
}

export class Sink {
  readonly isTerminal: boolean;
  backlog = 0;
  written = 0;
  midLine = false;
  closing = false;
  private batch: Uint8Array[] = [];
  private output?: Output;
  private abandoned = false;

  constructor(
    private readonly fd: number,
    private readonly payloadDir: string,
    private readonly events: SinkEvents,
  ) {
    this.isTerminal = kindOf(fd) === 'terminal';
  }

  /** Goes out at the next `flush`. */
  add(bytes: Uint8Array): void {
    if (this.abandoned || bytes.length === 0) return;
    this.batch.push(bytes);
    this.midLine = bytes.at(-1) !== NEWLINE;
  }

  flush(): void {
    if (this.batch.length === 0) return;
    const bytes = this.batch.length === 1 ? this.batch[0]! : Buffer.concat(this.batch);
    this.batch = [];
    this.backlog += bytes.length;
    (this.output ??= this.open()).stream.write(bytes, (error) => {
      if (this.abandoned || error) return;
      this.backlog -= bytes.length;
      this.written += bytes.length;
      this.events.progressed();
    });
  }

  /** Drops what is waiting, and all that follows. */
  abandon(): void {
    this.abandoned = true;
    this.backlog = 0;
    void this.output?.close(true);
    this.events.progressed();
  }

  async close(): Promise<void> {
    this.closing = true;
    await this.output?.close(this.abandoned);
    this.closing = false;
  }

  private open(): Output {
    const output = openOutput(this.fd, this.payloadDir);
    output.stream.on('error', (error) => {
      if (this.abandoned) return;
      this.events.failed(error);
      this.abandon();
    });
    return output;
  }
}
