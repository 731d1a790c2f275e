// Timers built on the injected clock.

import type { Cancel, Clock } from './io.ts';

/** After a stall the action runs once, not once for each interval that was missed. */
export function every(clock: Clock, milliseconds: number, action: () => void): Cancel {
  const tick = (): void => {
    cancel = clock.after(milliseconds, tick);
    action();
  };
  let cancel = clock.after(milliseconds, tick);
  return () => cancel();
}

const DEADLINE_STEPS = 10;

/**
 * A deadline for someone else to answer. Time in which we ourselves were stopped or starved hardly counts,
 * and the count starts again whenever `isExtended` says so.
 */
export function deadline(
  clock: Clock,
  milliseconds: number,
  expire: () => void,
  isExtended?: () => boolean,
): Cancel {
  let steps = 0;
  const cancel = every(clock, milliseconds / DEADLINE_STEPS, () => {
    steps = isExtended?.() ? 0 : steps + 1;
    if (steps < DEADLINE_STEPS) return;
    cancel();
    expire();
  });
  return cancel;
}

/** Returns a function that has `action` run once, soon, however often it is called before then. */
export function coalesce(clock: Clock, action: () => void): () => void {
  let due = false;
  const run = (): void => {
    due = false;
    action();
  };
  return () => {
    if (!due) clock.soon(run);
    due = true;
  };
}

/** Settles as `work` does, or resolves once the time is up. */
export function waitAtMost<Result>(
  clock: Clock,
  milliseconds: number,
  work: Promise<Result>,
): Promise<Result | undefined> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(milliseconds, () => resolve(undefined));
    void work.then(resolve, reject).finally(cancel);
  });
}
