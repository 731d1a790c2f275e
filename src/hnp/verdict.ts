// What becomes of a run when an attempt has ended: a restart, or its exit status and report.

import type { Failure } from '../core/failure.ts';
import { exitStatusOf } from './exit-status.ts';
import type { Job } from './job.ts';
import { describeCause, describeConsequences, describeStragglers, formatReport } from './report.ts';
import type { Outcome } from './run-protocol.ts';
import type { StdinSource } from './stdin-source.ts';

const RESTARTABLE = new Set<Failure['kind']>([
  'exit',
  'signal',
  'abort',
  'unfinalized',
  'disconnected',
  'deserted',
]);

export class Verdict {
  restarts = 0;
  /** The user, or the clock, has asked for the end: there is no restart after that. */
  interrupted = false;
  /** The daemons have been told to exit. */
  halted = false;
  /** Where the ranks stood when the job timed out. */
  whereStuck: string[] = [];

  constructor(
    private readonly maxRestarts: number,
    private readonly stdin: StdinSource,
  ) {}

  allowsRestart({ cause, unclean }: Job): boolean {
    if (this.restarts >= this.maxRestarts || this.interrupted || this.halted || !this.stdin.canReplay)
      return false;
    return !!cause && RESTARTABLE.has(cause.kind) && exitStatusOf(cause) !== 0 && unclean.size === 0;
  }

  /** Counts a restart, and gives the report that announces it. */
  restart(job: Job): string {
    const notice = `restarting the job: restart ${++this.restarts} of ${this.maxRestarts}`;
    return formatReport([...this.describeFailure(job), notice]);
  }

  outcome(job: Job): Outcome {
    const { cause, unclean } = job;
    if (!cause) return { status: 0, report: formatReport(describeStragglers(job)) };
    const lines = this.describeFailure(job);
    if (this.maxRestarts > 0 && !this.stdin.canReplay)
      lines.push('no restart: the job read more of stdin than we can keep');
    // As for any command in a pipeline, `| head` is nothing to complain of.
    const isQuiet = cause.kind === 'reader-gone' && unclean.size === 0;
    return { status: exitStatusOf(cause), report: isQuiet ? '' : formatReport(lines) };
  }

  private describeFailure(job: Job): string[] {
    const cause = describeCause(job.cause!, job.context.daemons, job.procs);
    return [...cause, ...this.whereStuck, ...describeConsequences(job)];
  }
}
