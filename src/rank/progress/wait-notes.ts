// Tells the launcher what a rank has long been waiting for. Only a rank that goes to sleep pays for it.

import type { Operation } from './operation.ts';
import type { Reactor } from './reactor.ts';

/** An operation that two samples in a row have found has waited for between one and two of these. */
const SAMPLE_MS = 600;

export class WaitNotes {
  private sampling = false;
  private seen: Operation | undefined;
  private noted: Operation | undefined;

  constructor(
    private readonly reactor: Reactor,
    private readonly send: (note: string) => void,
  ) {}

  /** `longestWait` gives the operation to name, and how many others are pending. */
  watch(longestWait: () => [Operation | undefined, number]): void {
    if (this.sampling || this.noted) return;
    this.sampling = true;
    this.reactor.after(SAMPLE_MS, () => {
      this.sampling = false;
      const [operation, others] = longestWait();
      if (operation && operation === this.seen && !operation.done) {
        this.noted = operation;
        this.send(operation.describe() + (others > 0 ? `, and ${others} more` : ''));
      }
      this.seen = operation;
      if (operation) this.watch(longestWait);
    });
  }

  ended(operation: Operation): void {
    if (operation !== this.noted) return;
    this.noted = this.seen = undefined;
    this.send('');
  }
}
