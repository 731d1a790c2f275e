// Asks a job's daemons where it stands: who waits in which collective, and for whom.

import { defined } from '../core/assert.ts';
import type { Vpid } from '../core/ids.ts';
import { groupBy } from '../core/keyed.ts';
import type { OutputSource } from '../core/output.ts';
import type { ProcGroup } from '../core/phrases.ts';
import type { PendingCollective, ProcStatus } from '../core/proc-status.ts';
import { formatRanges, subtract, toRanges, union } from '../core/ranges.ts';
import { stackOf } from '../core/scope.ts';
import { deadline } from '../core/timers.ts';
import type { Of } from '../wire/messages.ts';
import type { JobProcs } from './job-procs.ts';
import type { Attempt } from './attempt.ts';
import { STALLING_LAG } from './stdin-source.ts';

const ANSWER_MS = 2000;
const STACKS_MS = 60_000;

export interface JobStatus {
  readonly ranks: (Omit<OutputSource, 'worldSize'> & Omit<ProcStatus, 'proc' | 'stack' | 'stdinTaken'>)[];
  readonly phases: (ProcGroup & { readonly text: string })[];
  readonly collectives: {
    readonly name: string;
    readonly sequence: number;
    readonly waiting: ProcGroup;
    readonly missing: ProcGroup;
  }[];
  readonly notes: (ProcGroup & { readonly text: string })[];
  readonly stacks: (ProcGroup & { readonly text: string })[];
  /** Under --stdin all: the ranks that do not read it, and so keep it from the others. */
  readonly stdinLaggards?: ProcGroup;
  /** The hosts that did not answer, folded. */
  readonly silent: string;
}

function describeAlike(
  procs: JobProcs,
  statuses: ProcStatus[],
  textOf: (status: ProcStatus) => string | undefined,
): JobStatus['notes'] {
  return [...groupBy(statuses, textOf)].flatMap(([text, members]) =>
    text ? { ...procs.describe(toRanges(members.map(({ proc }) => proc))), text } : [],
  );
}

function mergeCollectives(procs: JobProcs, pending: PendingCollective[]): JobStatus['collectives'] {
  const calls = groupBy(pending, (call) => `${call.name} ${call.sequence} ${formatRanges(call.members)}`);
  return [...calls.values()].map((onHosts) => {
    const { name, sequence, members } = defined(onHosts[0]);
    const arrived = union(...onHosts.map((call) => call.arrived));
    return {
      name,
      sequence,
      waiting: procs.describe(arrived),
      missing: procs.describe(subtract(members, arrived)),
    };
  });
}

function findStdinLaggards(procs: JobProcs, statuses: ProcStatus[]): ProcGroup | undefined {
  const furthest = statuses.reduce((most, { stdinTaken = 0 }) => Math.max(most, stdinTaken), 0);
  const laggards = statuses.filter(({ stdinTaken = Infinity }) => furthest - stdinTaken >= STALLING_LAG);
  return laggards.length > 0 ? procs.describe(toRanges(laggards.map(({ proc }) => proc))) : undefined;
}

function summarize(procs: JobProcs, answers: Of<'status'>[], silent: Set<Vpid>): JobStatus {
  const statuses = answers.flatMap((answer) => answer.procs).sort((a, b) => a.proc - b.proc);
  return {
    ranks: statuses.map(({ proc, pid, phase, note }) => {
      const { world, rank, host } = procs.sourceOf(proc);
      return { world, rank, host, pid, phase, note };
    }),
    phases: describeAlike(procs, statuses, ({ phase }) => phase),
    collectives: mergeCollectives(
      procs,
      answers.flatMap((answer) => answer.collectives),
    ),
    notes: describeAlike(procs, statuses, ({ note }) => note),
    stacks: describeAlike(procs, statuses, ({ stack }) => stack),
    stdinLaggards: findStdinLaggards(procs, statuses),
    silent: procs.nameHosts(silent),
  };
}

export class StatusQueries {
  private readonly open = new Map<number, (answer: Of<'status'>) => void>();
  private lastId = 0;

  constructor(private readonly attempt: Attempt) {}

  ask(stacks: boolean, done: (status: JobStatus) => void): void {
    const { attempt } = this;
    const id = ++this.lastId;
    const silent = new Set(attempt.awaited);
    const answers: Of<'status'>[] = [];
    const finish = (): void => {
      cancel();
      this.open.delete(id);
      let status: JobStatus;
      try {
        status = summarize(attempt.procs, answers, silent);
      } catch (error) {
        // To look at a job must not end it.
        attempt.job.trace.errmgr?.(1, `no status: ${stackOf(error)}`);
        status = summarize(attempt.procs, [], attempt.awaited);
      }
      done(status);
    };
    const cancel = deadline(attempt.job.clock, stacks ? STACKS_MS : ANSWER_MS, finish);
    this.open.set(id, (answer) => {
      answers.push(answer);
      if (silent.delete(answer.vpid) && silent.size === 0) finish();
    });
    attempt.xcast({ type: 'status_request', job: attempt.id, id, stacks });
  }

  answer(message: Of<'status'>): void {
    this.open.get(message.id)?.(message);
  }
}
