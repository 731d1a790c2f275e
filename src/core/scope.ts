// Keeps a bug in the handling of one job from ending the daemon, or another job. Every way into a job's code,
// be it a message, a timer or a finished call, goes through the job's scope.

import type { Cancel, Clock } from './io.ts';

export class Scope implements Clock {
  constructor(
    private readonly clock: Clock,
    private readonly onBug: (error: unknown) => void,
  ) {}

  run(action: () => void): void {
    try {
      action();
    } catch (error) {
      this.onBug(error);
    }
  }

  /** A rejection counts as a bug too. */
  when<Result>(promise: Promise<Result>, action: (result: Result) => void): void {
    promise.then(action).catch((error: unknown) => this.onBug(error));
  }

  now(): number {
    return this.clock.now();
  }

  after(milliseconds: number, action: () => void): Cancel {
    return this.clock.after(milliseconds, () => this.run(action));
  }

  soon(action: () => void): void {
    this.clock.soon(() => this.run(action));
  }
}

export function stackOf(error: unknown): string {
  return (error instanceof Error && error.stack) || String(error);
}
