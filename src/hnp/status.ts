// Asks a job's daemons where it stands: who waits in which collective, and for whom.

import { defined } from '../core/assert.ts';
import type { Vpid } from '../core/ids.ts';
import { groupBy } from '../core/keyed.ts';
import { isFinalize } from '../core/mpi-library.ts';
import type { ProcGroup } from '../core/phrases.ts';
import type {
  Detail,
  PendingCollective,
  ProcPhase,
  ProcState,
  ProcStatus,
  RankStatus,
} from '../core/proc-status.ts';
import { contains, countOf, formatRanges, subtract, toRanges, union } from '../core/ranges.ts';
import { stackOf } from '../core/scope.ts';
import { deadline } from '../core/timers.ts';
import { worldOf } from '../core/world.ts';
import type { Of } from '../wire/messages.ts';
import type { JobProcs } from './job-procs.ts';
import type { Attempt } from './attempt.ts';
import { STALLING_LAG } from './stdin-source.ts';

const ANSWER_MS = 2000;
const STACKS_MS = 60_000;

const STATES: Partial<Record<ProcState, string>> = {
  starting: 'not started yet',
  stopped: 'stopped',
  traced: 'stopped in a debugger',
  held: 'held in MPI_Init',
  exited: 'exited',
  unreachable: 'unreachable',
  lost: 'lost',
};
const PHASES: Partial<Record<ProcPhase, string>> = {
  running: 'running, MPI not initialized',
  initialized: 'running, MPI initialized',
  finalized: 'running, MPI finalized',
};

/** The processes of which `text` is true. */
type DescribedGroup = ProcGroup & { readonly text: string };

export interface JobStatus {
  readonly ranks: RankStatus[];
  /** By what a user is told of them: "stopped", "running, MPI initialized". */
  readonly conditions: DescribedGroup[];
  readonly collectives: {
    readonly name: string;
    readonly sequence: number;
    /** The MPI call that makes it, where that is known. */
    readonly call?: 'MPI_Finalize';
    readonly waiting: ProcGroup;
    readonly missing: ProcGroup;
  }[];
  readonly notes: DescribedGroup[];
  readonly stacks: DescribedGroup[];
  /** Under --stdin all: the ranks that do not read it, and so keep it from the others. */
  readonly stdinLaggards?: ProcGroup;
  /** The hosts that did not answer, folded. */
  readonly silent: string;
}

function describeAlike(
  procs: JobProcs,
  statuses: ProcStatus[],
  textOf: (status: ProcStatus) => string | undefined,
): DescribedGroup[] {
  return [...groupBy(statuses, textOf)].flatMap(([text, members]) =>
    text ? { ...procs.describe(toRanges(members.map(({ proc }) => proc))), text } : [],
  );
}

function mergeCollectives(
  { procs, libraries }: Attempt,
  pending: PendingCollective[],
): JobStatus['collectives'] {
  const calls = groupBy(pending, (call) => `${call.name} ${call.sequence} ${formatRanges(call.members)}`);
  return [...calls.values()].map((onHosts) => {
    const { name, sequence, members } = defined(onHosts[0]);
    const arrived = union(...onHosts.map((call) => call.arrived));
    const world = worldOf(procs.worlds, defined(members[0])[0]);
    const library = countOf(members) === world.size ? libraries.ofFirstRun(world.index) : undefined;
    const facts = {
      sequence,
      hasData: onHosts.some(({ hasData }) => hasData),
      hasRankZero: contains(arrived, world.firstProc),
    };
    return {
      name,
      sequence,
      call:
        library && /^(fence|barrier)$/.test(name) && isFinalize(library, facts) ? 'MPI_Finalize' : undefined,
      waiting: procs.describe(arrived),
      missing: procs.describe(subtract(members, union(arrived, procs.lost))),
    };
  });
}

function findStdinLaggards(procs: JobProcs, statuses: ProcStatus[]): ProcGroup | undefined {
  const furthest = statuses.reduce((most, { stdinTaken = 0 }) => Math.max(most, stdinTaken), 0);
  const laggards = statuses.filter(({ stdinTaken = Infinity }) => furthest - stdinTaken >= STALLING_LAG);
  return laggards.length > 0 ? procs.describe(toRanges(laggards.map(({ proc }) => proc))) : undefined;
}

/** A rank whose host has not answered is still listed, with what the HNP knows of it. */
function completeStatuses({ procs }: Attempt, answers: Of<'status'>[]): ProcStatus[] {
  const told = new Map(answers.flatMap((answer) => answer.procs).map((status) => [status.proc, status]));
  return Array.from({ length: procs.count }, (_, proc): ProcStatus => {
    if (contains(procs.lost, proc)) return { proc, phase: 'ended', state: 'lost' };
    const unheard: ProcStatus = procs.hasEnded(proc)
      ? { proc, phase: 'ended', state: 'exited' }
      : { proc, phase: 'running', state: 'unreachable' };
    return told.get(proc) ?? unheard;
  });
}

function summarize(attempt: Attempt, answers: Of<'status'>[], silent: Set<Vpid>): JobStatus {
  const { procs } = attempt;
  const statuses = completeStatuses(attempt, answers);
  const usesMpi = statuses.some(
    ({ phase, state }) => phase === 'initialized' || phase === 'finalized' || state === 'held',
  );
  return {
    ranks: statuses.map(({ proc, ...status }) => {
      const { world, rank, host } = procs.sourceOf(proc);
      return { world, rank, host, ...status, stack: undefined, stdinTaken: undefined };
    }),
    conditions: describeAlike(
      procs,
      statuses,
      ({ state, phase }) => STATES[state] ?? (usesMpi ? PHASES[phase] : 'running'),
    ),
    collectives: mergeCollectives(
      attempt,
      answers.flatMap((answer) => answer.collectives),
    ),
    notes: describeAlike(procs, statuses, ({ note }) => note),
    // The odd rank out is usually the one that the others wait for.
    stacks: describeAlike(procs, statuses, ({ stack }) => stack).sort((a, b) => a.count - b.count),
    stdinLaggards: findStdinLaggards(procs, statuses),
    silent: procs.nameHosts(silent),
  };
}

export class StatusQueries {
  private readonly open = new Map<number, (answer: Of<'status'>) => void>();
  private lastId = 0;

  constructor(private readonly attempt: Attempt) {}

  ask(detail: Detail, done: (status: JobStatus) => void): void {
    const { attempt } = this;
    const id = ++this.lastId;
    const silent = new Set(attempt.awaited);
    const answers: Of<'status'>[] = [];
    const finish = (): void => {
      cancel();
      this.open.delete(id);
      let status: JobStatus;
      try {
        status = summarize(attempt, answers, silent);
      } catch (error) {
        // A bug in summing up the answers must not end the job, so report without them.
        attempt.job.trace.errmgr?.(1, `no status: ${stackOf(error)}`);
        status = summarize(attempt, [], attempt.awaited);
      }
      done(status);
    };
    const cancel = deadline(attempt.job.clock, detail === 'stacks' ? STACKS_MS : ANSWER_MS, finish);
    this.open.set(id, (answer) => {
      answers.push(answer);
      if (silent.delete(answer.vpid) && silent.size === 0) finish();
    });
    if (silent.size === 0) return finish();
    attempt.xcast({ type: 'status_request', job: attempt.id, id, detail });
  }

  answer(message: Of<'status'>): void {
    this.open.get(message.id)?.(message);
  }
}
