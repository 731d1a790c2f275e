// Gives mpirun's stdin to the processes of one host that read it, and says how far the slowest has got.

import type { ProcId } from '../core/ids.ts';
import type { Clock } from '../core/io.ts';
import { coalesce } from '../core/timers.ts';

export class StdinFeed {
  private readonly taken = new Map<ProcId, number>();
  /** What arrived before the readers had started; null is the end of input. */
  private early?: (Uint8Array | null)[] = [];
  private readonly reportSoon: () => void;

  constructor(
    clock: Clock,
    private readonly write: (proc: ProcId, bytes: Uint8Array | null) => void,
    report: (total: number) => void,
  ) {
    this.reportSoon = coalesce(clock, () => report(Math.min(...this.taken.values())));
  }

  open(readers: readonly ProcId[]): void {
    const early = this.early ?? [];
    this.early = undefined;
    for (const proc of readers) this.taken.set(proc, 0);
    for (const bytes of early) this.feed(bytes);
  }

  feed(bytes: Uint8Array | null): void {
    if (this.early) this.early.push(bytes);
    else for (const proc of this.taken.keys()) this.write(proc, bytes);
  }

  takenBy(proc: ProcId): number | undefined {
    return this.taken.get(proc);
  }

  took(proc: ProcId, count: number): void {
    const before = this.taken.get(proc);
    if (before === undefined) return;
    this.taken.set(proc, before + count);
    this.reportSoon();
  }

  closed(proc: ProcId): void {
    if (this.taken.delete(proc)) this.reportSoon();
  }
}
