// For --stop-in-init and debuggers: tells mpirun where the ranks are once they wait in MPI_Init, and lets them go on.

import type { Cancel } from '../core/io.ts';
import { deadline } from '../core/timers.ts';
import type { Attempt } from './attempt.ts';
import type { StatusQueries } from './status.ts';

/** A rank that has not come this long after the last may never call MPI_Init. */
const LATECOMER_MS = 5000;

export class InitHold {
  private state: 'gathering' | 'announced' | 'released' = 'gathering';
  private held = 0;
  private cancelTimer?: Cancel;

  constructor(
    private readonly attempt: Attempt,
    private readonly queries: StatusQueries,
  ) {
    this.awaitMore();
  }

  get isHolding(): boolean {
    return this.state !== 'released';
  }

  procHeld(): void {
    this.held++;
    if (this.state !== 'gathering') return;
    if (this.held === this.attempt.procs.worlds[0]?.size) this.announce();
    else this.awaitMore();
  }

  release(): void {
    if (this.attempt.isRunning) this.attempt.xcast({ type: 'release_procs', job: this.attempt.id });
    this.close();
  }

  close(): void {
    this.state = 'released';
    this.cancelTimer?.();
  }

  private awaitMore(): void {
    this.cancelTimer?.();
    this.cancelTimer = deadline(this.attempt.job.clock, LATECOMER_MS, () => this.announce());
  }

  private announce(): void {
    this.state = 'announced';
    this.cancelTimer?.();
    this.queries.ask('state', ({ ranks }) => {
      if (this.state === 'announced' && this.attempt.isRunning)
        this.attempt.job.emit({ type: 'held', ranks: ranks.filter(({ world }) => world === 0) });
    });
  }
}
