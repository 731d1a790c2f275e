// Tells the launcher what a rank has long been waiting for. Only a rank that goes to sleep pays for it.

import type { Operation } from './operation.ts';
import type { Reactor } from './reactor.ts';

/** An operation that two samples in a row have found has waited for between one and two of these. */
const SAMPLE_MS = 600;
const MOST_NAMED = 3;

export class WaitNotes {
  private sampling = false;
  private seen: Operation[] = [];
  private named: Operation[] = [];
  private note = '';

  constructor(
    private readonly reactor: Reactor,
    private readonly send: (note: string) => void,
  ) {}

  /** Samples until nothing is pending. `pending` lists the operations, the most telling first. */
  watch(pending: () => readonly Operation[]): void {
    if (this.sampling) return;
    this.sampling = true;
    this.reactor.after(SAMPLE_MS, () => {
      this.sampling = false;
      const all = pending();
      const sample = all.slice(0, MOST_NAMED);
      const named = sample.filter((one) => this.seen.includes(one));
      this.tell(named, all.length - named.length);
      this.seen = sample;
      if (sample.length > 0) this.watch(pending);
    });
  }

  ended(operation: Operation): void {
    if (this.named.length > 0 && this.named.includes(operation)) this.tell([], 0);
  }

  private tell(named: Operation[], others: number): void {
    const parts = named.map((operation) => operation.describe());
    const note = [...parts, ...(named.length > 0 && others > 0 ? [`${others} more`] : [])].join('; ');
    this.named = named;
    if (note === this.note) return;
    this.note = note;
    this.send(note);
  }
}
