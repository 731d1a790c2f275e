// The one place where a failure becomes words: the first cause, then its consequences, counted.

import { constants } from 'node:os';
import { defined } from '../core/assert.ts';
import type { Failure, LaunchFailures, ProcFailure } from '../core/failure.ts';
import { HNP_VPID } from '../core/ids.ts';
import { groupBy } from '../core/keyed.ts';
import { clip, firstFew, nameGroup, plural, toLines } from '../core/phrases.ts';
import type { CoreDump } from '../core/proc-status.ts';
import { countOf, span, subtract, union, type Ranges } from '../core/ranges.ts';
import type { Of } from '../wire/messages.ts';
import type { DaemonTable } from './daemon-table.ts';
import type { JobProcs } from './job-procs.ts';
import { describeFailedLaunch } from './launch-report.ts';
import type { Attempt } from './attempt.ts';

const FIRST_REAL_TIME = 34;
const LAST_REAL_TIME = 64;

function nameSignal(signal: number): string {
  const name = Object.entries(constants.signals).find(([, number]) => number === signal)?.[0];
  const realTime =
    signal >= FIRST_REAL_TIME && signal <= LAST_REAL_TIME
      ? `SIGRTMIN+${signal - FIRST_REAL_TIME}`
      : undefined;
  return (name ?? realTime) ? `signal ${signal} (${name ?? realTime})` : `signal ${signal}`;
}

function describeFault(fault: ProcFailure): (string | undefined)[] {
  switch (fault.kind) {
    case 'exit':
      return [`exited with code ${fault.code}`];
    case 'signal':
      return [
        `was killed by ${nameSignal(fault.signal)}`,
        fault.outOfMemory
          ? "the kernel's OOM killer struck there at that moment: the job ran out of memory"
          : undefined,
      ];
    case 'abort':
      return [`aborted with code ${fault.code}`, fault.message];
    case 'unfinalized':
      return ['exited without calling finalize'];
    case 'disconnected':
      return ['lost its MPI program, which ended without calling finalize while its wrapper ran on'];
    case 'exited-without-sync':
      return [
        `exited ${fault.finalized ? 'after finalizing' : 'without initializing'}, while other ranks wait for it in a ${fault.collective}`,
      ];
    case 'mixed-libraries':
      return [
        `runs a different MPI library from ${fault.other}, and the ranks of one world cannot mix them`,
        `it has ${fault.library}, and the other has ${fault.otherLibrary}`,
      ];
    case 'protocol':
      return [fault.reason];
    case 'start':
      return [`could not start: ${fault.reason}`, fault.advice];
  }
}

function causeParts(
  cause: Exclude<Failure, LaunchFailures>,
  daemons: DaemonTable,
  procs?: JobProcs,
): (string | undefined)[] {
  if ('proc' in cause) {
    const [what, ...more] = describeFault(cause);
    return [
      `${nameGroup(defined(procs).describe(span(cause.proc, 1)))}${cause.pid ? ` (pid ${cause.pid})` : ''} ${what}`,
      ...more,
    ];
  }
  switch (cause.kind) {
    case 'host':
      return [`the job failed on ${daemons.get(cause.vpid).name}: ${cause.reason}`, cause.advice];
    case 'lost': {
      const { name, facts } = daemons.get(cause.vpid);
      return [`lost the daemon on ${name} (pid ${defined(facts).pid}): ${cause.reason}`];
    }
    case 'internal':
      return [`internal error on ${daemons.get(cause.vpid).name}: ${cause.stack}`];
    case 'cut-short':
      return ['the ranks succeeded, but work that they had left running was cut short'];
    case 'partner-failed':
      return ['a job that this one was connected to has failed'];
    case 'refused':
    case 'io':
      return [cause.reason];
    case 'timeout':
      return [`the job timed out after ${cause.seconds} s`];
    case 'stalled':
      return [`the job stalled: no rank wrote output or touched $ORTE_HEARTBEAT_FILE for ${cause.seconds} s`];
    case 'no-room':
      return [`the job cannot restart: ${cause.reason}`];
    case 'interrupted':
      return [`interrupted by ${cause.signal}`];
    case 'reader-gone':
      return ['the reader of the output went away'];
  }
}

export function describeCause(cause: Failure, daemons: DaemonTable, procs?: JobProcs): string[] {
  if (cause.kind === 'launch') return describeFailedLaunch(cause, daemons);
  return toLines(causeParts(cause, daemons, procs));
}

function describeCleanUp({ procs, unclean }: Attempt): string[] {
  const silent = [...unclean].filter(([, remains]) => remains === undefined).map(([vpid]) => vpid);
  const stuck = [...unclean].flatMap(([vpid, remains]) =>
    remains ? `on ${procs.nameHosts([vpid])}, ${remains}` : [],
  );
  const hosts = procs.hosts.size;
  if (unclean.size === 0)
    return [hosts === 1 ? 'nothing is left running' : `all ${hosts} hosts confirmed that they are clean`];
  const lines = [
    `${hosts - unclean.size} of ${plural(hosts, 'host')} confirmed that they are clean`,
    ...firstFew(stuck, 3),
  ];
  if (silent.length === 0) return lines;
  return [
    ...lines,
    `no confirmation from ${clip(procs.nameHosts(silent))}; a host that is cut off cleans up by itself, and \`orte-clean -H HOST\` makes sure`,
  ];
}

function describeCoreDump({ coreDumps, procs }: Attempt, cause: Failure): string[] {
  const isCause = ({ proc }: CoreDump): boolean => 'proc' in cause && cause.proc === proc;
  const dump = coreDumps.find(isCause) ?? coreDumps[0];
  if (!dump) return [];
  const who = isCause(dump) ? 'it' : nameGroup(procs.describe(span(dump.proc, 1)));
  return [
    `${who} dumped core ${dump.place}`,
    ...(dump.backtrace?.split('\n') ?? []).map((frame) => `  ${frame}`),
  ];
}

/** Under ULFM. There is nothing to say if the only one is the job's cause. */
function describeLostRanks({ procs }: Attempt, blamed: Ranges): string[] {
  if (subtract(procs.lost, blamed).length === 0) return [];
  return [`lost ${plural(countOf(procs.lost), 'rank')}: ${nameGroup(procs.describe(procs.lost))}`];
}

/** For a job that succeeded. */
export function describeSurvival(attempt: Attempt): string[] {
  const [lost] = describeLostRanks(attempt, []);
  if (!lost) return [];
  const { survivors } = attempt.procs;
  const cleanUp = attempt.unclean.size > 0 ? describeCleanUp(attempt) : [];
  return [`the job finished with ${plural(survivors, 'survivor')}; it ${lost}`, ...cleanUp];
}

export function describeConsequences(attempt: Attempt, cause: Failure): string[] {
  const { procs } = attempt;
  const blamed = 'proc' in cause ? span(cause.proc, 1) : [];
  const others = procs.describe(subtract(union(...procs.failed), union(blamed, procs.lost)));
  const noun = blamed.length > 0 ? 'other rank' : 'rank';
  const [cleanUp, ...details] = describeCleanUp(attempt);
  const stopped =
    procs.stopped > 0
      ? `${plural(procs.stopped, noun)} ${procs.stopped === 1 ? 'was' : 'were'} stopped; `
      : '';
  const failed = others.count > 0 ? [`${plural(others.count, noun)} failed too: ${nameGroup(others)}`] : [];
  const stuck = [...groupBy(attempt.stuckPaths, ([, path]) => path)].map(([path, entries]) => {
    const hosts = clip(procs.nameHosts(entries.map(([vpid]) => vpid)));
    return `the ranks on ${hosts} could not start: the file system of ${path} did not answer`;
  });
  return [
    ...describeCoreDump(attempt, cause),
    ...firstFew(stuck, 3),
    ...describeLostRanks(attempt, blamed),
    ...failed,
    ...describeStragglers(attempt, cause),
    `${stopped}${cleanUp}`,
    ...details,
  ];
}

export function describeStuckStart({ procs }: Attempt, { vpid, path }: Of<'start_stuck'>): string {
  return `the ranks on ${procs.nameHosts([vpid])} cannot start yet: the file system of ${path} does not answer`;
}

export function describeLingering({ procs, job }: Attempt, { vpid, busy }: Of<'lingering'>): string {
  const names = clip(busy.map(({ name, pid }) => `${name} (pid ${pid})`).join(', '));
  const seconds = job.request.params.odls_base_linger_timeout;
  return `the ranks have ended; waiting up to ${seconds} s (--linger) for work that they left running, such as ${names} on ${procs.nameHosts([vpid])}`;
}

export function describeStragglers({ stragglers, procs, job }: Attempt, cause?: Failure): string[] {
  if (stragglers.length === 0) return [];
  const { graceSeconds, params } = job.request;
  const count = plural(stragglers.length, 'process', 'processes');
  const limit =
    cause?.kind === 'cut-short'
      ? ` for more than ${params.odls_base_linger_timeout} s (--linger gives them longer)`
      : ` for more than ${graceSeconds} s (--keep-descendants leaves them)`;
  const lines = stragglers
    .toSorted((a, b) => Number(b.busy ?? false) - Number(a.busy ?? false))
    .map(
      ({ name, pid, vpid, busy }) =>
        `${name} (pid ${pid}) on ${procs.nameHosts([vpid])}${busy ? ', still at work' : ''}`,
    );
  const wasGivenTime = !cause || cause.kind === 'cut-short';
  return [`killed ${count} that the ranks left running${wasGivenTime ? limit : ''}`, ...firstFew(lines, 5)];
}

/** As Hydra's -print-all-exitcodes has it. */
export function describeExitCodes({ procs, job }: Attempt): string {
  const { daemons } = job.hnp;
  const byHost = groupBy(Array(procs.worlds[0]?.size).keys(), (proc) => procs.vpidOf(proc));
  const lines = [...byHost].map(
    ([vpid, own]) =>
      `[${daemons.get(vpid).name}] ${own.map((proc) => procs.waitStatusOf(proc) ?? 0).join()}\n`,
  );
  return `[mpiexec@${daemons.factsOf(HNP_VPID).hostname}] Exit codes: ${lines.join('')}`;
}

export function formatReport(lines: readonly string[], command = 'mpirun'): string {
  return lines.map((line, index) => `${index === 0 ? `${command}: ` : '  '}${line}\n`).join('');
}
