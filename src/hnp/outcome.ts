// What mpirun is told when an attempt has ended: the job's exit status and report, or that it restarts.

import { defined } from '../core/assert.ts';
import type { Failure } from '../core/failure.ts';
import type { OutputSource } from '../core/output.ts';
import { clip } from '../core/phrases.ts';
import type { Attempt } from './attempt.ts';
import type { JobUpdate, Outcome } from './client-protocol.ts';
import { deservesRestart, type Findings } from './errmgr.ts';
import { exitStatusOf } from './exit-status.ts';
import type { JobContext } from './job-context.ts';
import {
  describeCause,
  describeConsequences,
  describeStragglers,
  describeSurvival,
  formatReport,
} from './report.ts';

const culpritOf = ({ procs }: Attempt, cause: Failure): OutputSource | undefined =>
  'proc' in cause ? procs.sourceOf(cause.proc) : undefined;

/** `findings` are those of the attempt that failed. */
export function announceRestart(
  attempt: Attempt,
  findings: Findings,
  whereStuck: readonly string[],
  backOffMs: number,
): JobUpdate {
  const { hnp, request } = attempt.job;
  const cause = defined(findings.cause);
  const restart = findings.restarts + 1;
  const report = formatReport([
    ...describeCause(cause, hnp.daemons, attempt.procs),
    ...whereStuck,
    ...describeConsequences(attempt, cause),
    `restarting the job${backOffMs > 0 ? ` in ${backOffMs / 1000} s` : ''}: restart ${restart} of ${request.maxRestarts}`,
  ]);
  return { type: 'restart', attempt: restart, report, culprit: culpritOf(attempt, cause) };
}

function explainMissingRestart({ job, doubtfulHosts, procs }: Attempt, findings: Findings): string[] {
  if (!deservesRestart(job.request, findings)) return [];
  if (!job.stdin.canReplay) return ['no restart: the job read more of stdin than we can keep'];
  return doubtfulHosts.length > 0
    ? [`no restart: ranks may still be running on ${clip(procs.nameHosts(doubtfulHosts))}`]
    : [];
}

function explainMissingSurvival({ request }: JobContext, { cause, areRanksListening }: Findings): string[] {
  const isDeath = cause?.kind === 'signal' || cause?.kind === 'exit' || cause?.kind === 'lost';
  if (!request.survivesLosses || areRanksListening || !isDeath) return [];
  return [
    'no rank had asked to be told of deaths: that takes Open MPI 5, past its MPI_Init; MPICH has no usable ULFM',
  ];
}

/** There is no `attempt` if the job ended before a launch. */
export function outcomeOf(
  job: JobContext,
  attempt: Attempt | undefined,
  findings: Findings,
  whereStuck: readonly string[],
): Outcome {
  const { cause } = findings;
  if (!cause)
    return {
      status: 0,
      report: formatReport(attempt ? [...describeSurvival(attempt), ...describeStragglers(attempt)] : []),
    };
  const status = exitStatusOf(cause);
  // As for any command in a pipeline, `| head` is nothing to complain of.
  if (cause.kind === 'reader-gone' && !attempt?.unclean.size) return { status, report: '' };
  const report = formatReport([
    ...describeCause(cause, job.hnp.daemons, attempt?.procs),
    ...whereStuck,
    ...(attempt ? describeConsequences(attempt, cause) : []),
    ...explainMissingSurvival(job, findings),
    ...(attempt ? explainMissingRestart(attempt, findings) : []),
  ]);
  return { status, report, culprit: attempt && culpritOf(attempt, cause) };
}
