// How long a job's processes on one host may run on once the job is over.
// - After a signal, all have the grace period.
// - After success only descendants are left. They have the grace period too, and those that are still at work
//   then have until the linger limit.
// Time in which we do not read their output does not count, since they may be blocked in a write.

import type { Cancel, Clock } from '../core/io.ts';
import type { Straggler } from '../core/proc-status.ts';
import { every } from '../core/timers.ts';
import { ActivityMeter } from './activity.ts';
import type { Usage } from './host-services.ts';

const TICK_MS = 100;
/** Reading the process table at every tick would slow the work that we wait for. */
const SAMPLE_MS = 2 * TICK_MS;
/** In less time than this, work cannot be told from sleep. */
const SHORTEST_WATCH_MS = 3 * SAMPLE_MS;

export interface GraceTerms {
  readonly graceMs: number;
  readonly lingerMs: number;
}

export interface GraceEvents {
  /** Whether their output has stood still since the last call, because the reader has. */
  isHeldBack(): boolean;
  /** A tick that counted has passed. */
  ticked(): void;
  /** Once: the grace period is over, and these are waited for. */
  lingering(busy: Straggler[]): void;
  /** After success, `stragglers` says which of those that are left were at work. */
  expired(stragglers?: Straggler[]): void;
}

export class GracePeriod {
  readonly cancel: Cancel;
  private elapsedMs = 0;
  private meter?: ActivityMeter;
  private isLingering = false;

  /** `usage` is given after success. */
  constructor(
    clock: Clock,
    private readonly terms: GraceTerms,
    private readonly usage: (() => Usage[]) | undefined,
    private readonly events: GraceEvents,
  ) {
    this.cancel = every(clock, TICK_MS, () => this.tick());
  }

  private tick(): void {
    if (this.events.isHeldBack()) return;
    this.elapsedMs += TICK_MS;
    this.events.ticked();
    if (this.usage) return this.judgeDescendants(this.usage);
    if (this.elapsedMs >= this.terms.graceMs) this.expire();
  }

  private judgeDescendants(usage: () => Usage[]): void {
    if (this.elapsedMs % SAMPLE_MS !== 0) return;
    const watchMs = Math.max(this.terms.graceMs, SHORTEST_WATCH_MS);
    if (!this.meter) {
      this.meter = new ActivityMeter(usage(), SAMPLE_MS, watchMs);
      return;
    }
    this.meter.sample(usage());
    if (this.elapsedMs < watchMs) return;
    const stragglers = this.meter.stragglers();
    const busy = stragglers.filter((straggler) => straggler.busy);
    if (busy.length === 0 || this.elapsedMs >= this.terms.lingerMs) return this.expire(stragglers);
    if (!this.isLingering) this.events.lingering(busy);
    this.isLingering = true;
  }

  private expire(stragglers?: Straggler[]): void {
    this.cancel();
    this.events.expired(stragglers);
  }
}
