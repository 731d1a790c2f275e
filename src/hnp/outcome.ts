// What mpirun is told when an attempt has ended: the job's exit status and report, or that it restarts.

import { defined } from '../core/assert.ts';
import type { Attempt } from './attempt.ts';
import type { JobUpdate, Outcome } from './client-protocol.ts';
import type { Findings } from './errmgr.ts';
import { exitStatusOf } from './exit-status.ts';
import type { JobContext } from './job-context.ts';
import { describeCause, describeConsequences, describeStragglers, formatReport } from './report.ts';

/** `findings` are those of the attempt that failed. */
export function announceRestart(attempt: Attempt, findings: Findings): JobUpdate {
  const { hnp, request } = attempt.job;
  const cause = defined(findings.cause);
  const restart = findings.restarts + 1;
  const report = formatReport([
    ...describeCause(cause, hnp.daemons, attempt.procs),
    ...describeConsequences(attempt, cause),
    `restarting the job: restart ${restart} of ${request.maxRestarts}`,
  ]);
  return { type: 'restart', attempt: restart, report };
}

function explainMissingRestart({ hnp, request, stdin }: JobContext, findings: Findings): string[] {
  const { restarts, cause, lostHost } = findings;
  if (restarts === request.maxRestarts) return [];
  if (!stdin.canReplay) return ['no restart: the job read more of stdin than we can keep'];
  if (lostHost && lostHost !== cause) return [`no restart: ${describeCause(lostHost, hnp.daemons)[0]}`];
  return [];
}

/** There is no `attempt` if the job ended before a launch. */
export function outcomeOf(
  job: JobContext,
  attempt: Attempt | undefined,
  findings: Findings,
  whereStuck: readonly string[],
): Outcome {
  const { cause } = findings;
  if (!cause) return { status: 0, report: formatReport(attempt ? describeStragglers(attempt) : []) };
  const status = exitStatusOf(cause);
  // As for any command in a pipeline, `| head` is nothing to complain of.
  if (cause.kind === 'reader-gone' && !attempt?.unclean.size) return { status, report: '' };
  const report = formatReport([
    ...describeCause(cause, job.hnp.daemons, attempt?.procs),
    ...whereStuck,
    ...(attempt ? describeConsequences(attempt, cause) : []),
    ...explainMissingRestart(job, findings),
  ]);
  return { status, report };
}
