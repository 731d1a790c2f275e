// Gives one notice when ranks have long been waiting in MPI_Finalize for the others.

import type { Cancel } from '../core/io.ts';
import { deadline } from '../core/timers.ts';
import type { Attempt } from './attempt.ts';
import { describeFinalizeWait } from './status-report.ts';
import type { StatusQueries } from './status.ts';

const LONG_MS = 10_000;

export class FinalizeWatch {
  private cancelTimer?: Cancel;
  private isOver = false;

  constructor(
    private readonly attempt: Attempt,
    private readonly queries: StatusQueries,
  ) {}

  /** A collective has been waiting for a moment. It takes the place of any earlier one. */
  collectiveStalled(): void {
    if (this.isOver) return;
    this.cancelTimer?.();
    this.cancelTimer = deadline(this.attempt.job.clock, LONG_MS, () => this.look());
  }

  close(): void {
    this.isOver = true;
    this.cancelTimer?.();
  }

  private look(): void {
    const { id, job, isRunning } = this.attempt;
    if (!isRunning || job.hnp.stalledCollectives(id).length === 0) return;
    this.queries.ask('state', (status) => {
      const text = describeFinalizeWait(status);
      if (!text || this.isOver) return;
      this.isOver = true;
      job.emit({ type: 'notice', text });
    });
  }
}
