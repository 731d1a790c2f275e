// Passes one job's output towards mpirun, against credit. A source is given its credit back only while
// our own queue is short, so a slow reader slows the writers and every hop holds a bounded amount.

import type { JobId } from '../core/ids.ts';
import type { Clock } from '../core/io.ts';
import { Queue } from '../core/queue.ts';
import { coalesce } from '../core/timers.ts';
import type { Of, OutputChunk } from '../wire/messages.ts';

/** In flight on one hop. Below ssh's 2 MiB window, so that urgent messages always have room. */
export const OUTPUT_WINDOW = 1024 * 1024;
/** A chunk costs more memory than its bytes. */
const CHUNK_OVERHEAD = 128;

export type OutputMessage = Of<'output' | 'job_clean'>;

export function costOf(message: OutputMessage): number {
  if (message.type === 'job_clean') return 0;
  return message.chunks.reduce(
    (sum, [, , bytes, topic = '']) => sum + bytes.length + topic.length + CHUNK_OVERHEAD,
    0,
  );
}

/** Something that sends us output: the shepherd, or a child daemon. It starts with a whole window. */
export interface OutputSupplier {
  grant(bytes: number): void;
}

export class OutputRelay {
  private credit = OUTPUT_WINDOW;
  private readonly queue = new Queue<OutputMessage>();
  private queued = 0;
  private readonly batch: OutputChunk[] = [];
  private readonly owed = new Map<OutputSupplier, number>();
  private readonly waitingForRoom: (() => void)[] = [];
  private hasMoved = false;
  private readonly pumpSoon: () => void;

  constructor(
    private readonly job: JobId,
    clock: Clock,
    private readonly sendUp: (message: OutputMessage) => void,
  ) {
    this.pumpSoon = coalesce(clock, () => this.pump());
  }

  /** True while suppliers are being held back. */
  get congested(): boolean {
    return this.queued >= OUTPUT_WINDOW;
  }

  /** Whether suppliers are being held back, and nothing has gone up since the last call. */
  takeStandstill(): boolean {
    const stoodStill = this.congested && !this.hasMoved;
    this.hasMoved = false;
    return stoodStill;
  }

  /** For a writer that has no credit of its own. */
  whenRoom(action: () => void): void {
    this.waitingForRoom.push(action);
    this.pumpSoon();
  }

  /** Notes that a supplier has used this much of its credit. */
  charge(supplier: OutputSupplier, bytes: number): void {
    this.owed.set(supplier, (this.owed.get(supplier) ?? 0) + bytes);
    this.pumpSoon();
  }

  write(chunk: OutputChunk): void {
    this.batch.push(chunk);
    this.pumpSoon();
  }

  forward(message: OutputMessage): void {
    this.sealBatch();
    this.enqueue(message);
    this.pumpSoon();
  }

  grant(bytes: number): void {
    this.credit += bytes;
    this.pumpSoon();
  }

  private enqueue(message: OutputMessage): void {
    this.queue.push(message);
    this.queued += costOf(message);
  }

  private sealBatch(): void {
    if (this.batch.length > 0) this.enqueue({ type: 'output', job: this.job, chunks: this.batch.splice(0) });
  }

  private pump(): void {
    this.sealBatch();
    for (let message; this.credit > 0 && (message = this.queue.shift());) {
      const cost = costOf(message);
      this.credit -= cost;
      this.queued -= cost;
      this.hasMoved = true;
      this.sendUp(message);
    }
    if (this.congested) return;
    for (const action of this.waitingForRoom.splice(0)) action();
    for (const [supplier, bytes] of this.owed) {
      if (bytes < OUTPUT_WINDOW / 4) continue;
      this.owed.delete(supplier);
      supplier.grant(bytes);
    }
  }
}
