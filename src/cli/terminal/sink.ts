// One of mpirun's outputs. It counts what the reader has yet to take, and can be told to give up on it.

import { kindOf, openOutput, type Output } from './descriptors.ts';

const NEWLINE = 10;
/** A few pieces are written as they are; many are cheaper to join. */
const MOST_PIECES = 8;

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
  private readonly batch: Uint8Array[] = [];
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
    const batch = this.batch.splice(0);
    const size = batch.reduce((sum, bytes) => sum + bytes.length, 0);
    const { stream } = (this.output ??= this.open());
    const written = (error?: Error | null): void => {
      if (this.abandoned || error) return;
      this.backlog -= size;
      this.written += size;
      this.events.progressed();
    };
    const pieces = batch.length > MOST_PIECES ? [Buffer.concat(batch)] : batch;
    this.backlog += size;
    stream.cork();
    for (const [index, bytes] of pieces.entries())
      stream.write(bytes, index === pieces.length - 1 ? written : undefined);
    stream.uncork();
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
