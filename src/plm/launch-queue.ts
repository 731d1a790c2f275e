// A limit on how many launches are under way, first come first served.

import type { Cancel } from '../core/io.ts';

export class LaunchQueue {
  private readonly waiting = new Set<() => void>();
  private readonly running = new Set<() => void>();

  constructor(private limit: number) {}

  /** Calls `start` when there is room, never before returning. The result gives up its turn or the wait. */
  take(start: () => void): Cancel {
    const ticket = (): void => start();
    this.waiting.add(ticket);
    this.admitSoon();
    return () => {
      this.waiting.delete(ticket);
      if (this.running.delete(ticket)) this.admitSoon();
    };
  }

  limitTo(limit: number): void {
    this.limit = limit;
    this.admitSoon();
  }

  /** Deferred, so that cancelling every launch in turn starts none of them. */
  private admitSoon(): void {
    queueMicrotask(() => {
      for (const ticket of this.waiting) {
        if (this.running.size >= this.limit) return;
        this.waiting.delete(ticket);
        this.running.add(ticket);
        ticket();
      }
    });
  }
}
