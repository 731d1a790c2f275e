// A DVM's jobs by their ids: those that it has, and the outcomes of those that have ended.

import { defined } from '../../core/assert.ts';
import { UserError } from '../../core/user-error.ts';
import type { Outcome } from '../../hnp/client-protocol.ts';
import type { Job } from '../../hnp/job.ts';
import { dvmCommand } from '../control/client.ts';
import type { EndedJob, JobReport } from '../control/protocol.ts';
import { commandOf } from '../control/server.ts';

/** Well above the size of a sweep, which may be waited for only after all of it has ended. */
const OUTCOMES_KEPT = 100_000;
const RECENT_SHOWN = 10;
const COMMAND_KEPT = 200;
const REPORT_KEPT = 2000;

export type JobDetails = Pick<JobReport, 'pid' | 'output'> & { readonly id: number };

export class DvmJobs {
  private lastId = 0;
  private readonly active = new Map<number, { readonly job: Job; readonly outcome: Promise<Outcome> }>();
  private readonly details = new WeakMap<Job, JobDetails>();
  private readonly ended = new Map<number, Outcome>();
  private readonly recent: EndedJob[] = [];

  constructor(
    private readonly name: string,
    private readonly onEnd: (id: number, job: Job, outcome: Outcome) => void,
  ) {}

  get isEmpty(): boolean {
    return this.active.size === 0;
  }

  nextId(): number {
    return ++this.lastId;
  }

  /** A detached job's `outcome` comes once its files are written. */
  add(job: Job, details: JobDetails, outcome: Promise<Outcome>): void {
    const { id } = details;
    this.details.set(job, details);
    this.active.set(id, { job, outcome });
    void outcome.then((result) => this.end(id, job, result));
  }

  detailsOf(job: Job): JobDetails {
    return defined(this.details.get(job));
  }

  recentJobs(): EndedJob[] {
    return [...this.recent];
  }

  /** There is no `job` once it has ended. */
  find(id: number): { readonly job?: Job; readonly outcome: Outcome | Promise<Outcome> } {
    const ended = this.ended.get(id);
    const found = this.active.get(id) ?? (ended && { outcome: ended });
    if (!found)
      throw new UserError(
        `the DVM "${this.name}" has no job ${id}; ${dvmCommand('status', this.name)} lists its jobs`,
      );
    return found;
  }

  private end(id: number, job: Job, outcome: Outcome): void {
    const { status, report } = outcome;
    const summary = {
      id,
      command: commandOf(job).slice(0, COMMAND_KEPT),
      status,
      seconds: Math.round(job.ageMs / 1000),
    };
    this.active.delete(id);
    this.ended.set(id, {
      status,
      report: report.length > REPORT_KEPT ? `${report.slice(0, REPORT_KEPT)}...\n` : report,
    });
    const [oldest] = this.ended.keys();
    if (this.ended.size > OUTCOMES_KEPT) this.ended.delete(defined(oldest));
    if (this.recent.push(summary) > RECENT_SHOWN) this.recent.shift();
    this.onEnd(id, job, outcome);
  }
}
