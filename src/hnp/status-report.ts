// Says in words where a job is stuck, for --timeout and orte-ps.

import { foldHosts } from '../core/hostlist.ts';
import { groupBy } from '../core/keyed.ts';
import type { ProcPhase } from '../core/proc-status.ts';
import type { DaemonRecord } from './daemon-table.ts';
import { clip, firstFew, nameGroup } from '../core/phrases.ts';
import type { JobStatus } from './status.ts';

const PHASES: Record<ProcPhase, string> = {
  starting: 'not started yet',
  running: 'running, MPI not initialized',
  initialized: 'running, MPI initialized',
  finalized: 'running, MPI finalized',
  ended: 'exited',
};

export function describeStdinStall({ stdinLaggards: group }: JobStatus): string[] {
  if (!group) return [];
  const verb = group.count === 1 ? 'does' : 'do';
  return [
    `stdin is held up: ${nameGroup(group)} ${verb} not read it, and under --stdin all the others wait for that`,
  ];
}

export function describeStatus(status: JobStatus): string[] {
  const { phases, collectives, notes, stacks, silent } = status;
  const waits = collectives.map(({ name, sequence, waiting, missing }) => {
    const absent = missing.count > 0 ? `not arrived: ${nameGroup(missing)}` : 'all have arrived';
    return `waiting in ${name} ${sequence + 1}: ${nameGroup(waiting)}; ${absent}`;
  });
  return [
    ...describeStdinStall(status),
    ...firstFew(waits, 8),
    ...firstFew(
      notes.map((group) => `${nameGroup(group)}: waiting for ${group.text}`),
      12,
    ),
    ...phases.map((group) => `${PHASES[group.text as ProcPhase]}: ${nameGroup(group)}`),
    ...(silent ? [`no answer from ${clip(silent)}`] : []),
    ...stacks.flatMap((group) => [
      `stack of ${nameGroup(group)}:`,
      ...group.text.split('\n').map((frame) => `  ${frame}`),
    ]),
  ];
}

/** "node[1-3] (connecting); node4 (sending the daemon)" */
export function describeAwaited(awaited: readonly DaemonRecord[]): string {
  const stages = [...groupBy(awaited, ({ stage = 'launching' }) => stage)].map(
    ([stage, hosts]) => `${clip(foldHosts(hosts.map(({ name }) => name)))} (${stage})`,
  );
  return firstFew(stages, 3).join('; ');
}
