// A deadline that can be started over, and that allows for this process having been stopped or starved.

import { isFrontStopped } from '../core/front.ts';
import type { Cancel } from '../core/io.ts';
import { nodeClock } from '../core/node-clock.ts';
import { deadline } from '../core/timers.ts';

export class Deadline {
  stop: Cancel = () => {};

  constructor(
    private readonly seconds: number,
    private readonly exhausted: () => void,
  ) {}

  /** Starts the wait, or starts it over. */
  renew(): void {
    this.stop();
    this.stop = deadline(nodeClock, this.seconds * 1000, this.exhausted, isFrontStopped);
  }
}
