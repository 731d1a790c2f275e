import type { Clock } from './io.ts';

/** Node's timers overflow past this, and would fire at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const nodeClock: Clock = {
  now: () => process.uptime() * 1000,
  after(milliseconds, action) {
    let timer: NodeJS.Timeout;
    const wait = (left: number): void => {
      timer =
        left > LONGEST_TIMER_MS
          ? setTimeout(wait, LONGEST_TIMER_MS, left - LONGEST_TIMER_MS)
          : setTimeout(action, left);
    };
    wait(milliseconds);
    return () => clearTimeout(timer);
  },
  soon: (action) => process.nextTick(action),
};
