// One of mpirun's outputs. It counts what the reader has yet to take, and what we have given up on.

import { NEWLINE } from '../../core/output.ts';
import { sizeOf } from '../../core/pieces.ts';
import { openOutput, type Destination, type Output } from './descriptors.ts';

/** A few pieces are written as they are; many are cheaper to join. */
const MOST_PIECES = 8;

export interface SinkEvents {
  progressed(): void;
  failed(error: NodeJS.ErrnoException): void;
}

export class Sink {
  backlog = 0;
  dropped = 0;
  midLine = false;
  /** After `abandon` only our own last words are tried, and after an error nothing is. */
  private state: 'open' | 'abandoned' | 'broken' = 'open';
  private readonly waiting: Uint8Array[] = [];
  private output?: Output;
  private bytesUnderWay = 0;

  constructor(
    readonly destination: Destination,
    private readonly events: SinkEvents,
  ) {}

  get isTerminal(): boolean {
    return this.destination.kind === 'terminal';
  }

  /** Goes out at the next `flush`. */
  add(bytes: Uint8Array, isLastWords = false): void {
    if (bytes.length === 0) return;
    if (this.state === 'broken' || (this.state === 'abandoned' && !isLastWords)) {
      this.dropped += bytes.length;
      return;
    }
    this.waiting.push(bytes);
    this.backlog += bytes.length;
    this.midLine = bytes.at(-1) !== NEWLINE;
  }

  flush(): void {
    if (this.bytesUnderWay > 0 || this.waiting.length === 0) return;
    const batch = this.waiting.splice(0);
    const output = (this.output ??= openOutput(this.destination));
    this.bytesUnderWay = sizeOf(batch);
    output.write(batch.length > MOST_PIECES ? [Buffer.concat(batch)] : batch, (error) => {
      if (output !== this.output) return;
      if (error) return this.fail(error);
      this.backlog -= this.bytesUnderWay;
      this.bytesUnderWay = 0;
      this.flush();
      this.events.progressed();
    });
  }

  /** Drops what is waiting, and the job's output that follows. */
  abandon(): void {
    if (this.state === 'open') this.state = 'abandoned';
    const unwritten = Math.min(this.output?.cancel() ?? 0, this.bytesUnderWay);
    this.dropped += unwritten + sizeOf(this.waiting.splice(0));
    this.output = undefined;
    this.backlog = 0;
    this.bytesUnderWay = 0;
    this.midLine = true;
    this.events.progressed();
  }

  private fail(error: NodeJS.ErrnoException): void {
    this.state = 'broken';
    this.events.failed(error);
    this.abandon();
  }
}
