// Says in words where a job is stuck, for --timeout and orte-ps.

import { foldHosts } from '../core/hostlist.ts';
import { groupBy } from '../core/keyed.ts';
import type { DaemonRecord } from './daemon-table.ts';
import { clip, firstFew, nameGroup } from '../core/phrases.ts';
import type { JobStatus } from './status.ts';

const MOST_STACKS = 20;

export function describeFinalizeWait({ collectives }: JobStatus): string | undefined {
  const { waiting, missing } = collectives.find(({ call }) => call === 'MPI_Finalize') ?? {};
  if (!waiting || !missing?.count) return undefined;
  return `${nameGroup(waiting)} ${waiting.count === 1 ? 'has' : 'have'} long been waiting in MPI_Finalize for ${nameGroup(missing)}`;
}

export function describeStdinStall({ stdinLaggards: group }: JobStatus): string[] {
  if (!group) return [];
  const verb = group.count === 1 ? 'does' : 'do';
  return [
    `stdin is held up: ${nameGroup(group)} ${verb} not read it, and under --stdin all the others wait for that`,
  ];
}

export function describeStatus(status: JobStatus): string[] {
  const { conditions, collectives, notes, stacks, silent } = status;
  const waits = collectives.map(({ name, sequence, call, waiting, missing }) => {
    const absent = missing.count > 0 ? `not arrived: ${nameGroup(missing)}` : 'all have arrived';
    return `waiting in ${call ?? `${name} ${sequence + 1}`}: ${nameGroup(waiting)}; ${absent}`;
  });
  return [
    ...describeStdinStall(status),
    ...firstFew(waits, 8),
    ...firstFew(
      notes.map((group) => `${nameGroup(group)}: waiting for ${group.text}`),
      12,
    ),
    ...conditions.map((group) => `${group.text}: ${nameGroup(group)}`),
    ...(silent ? [`no answer from ${clip(silent)}`] : []),
    ...stacks
      .slice(0, MOST_STACKS)
      .flatMap((group) => [
        `stack of ${nameGroup(group)}:`,
        ...group.text.split('\n').map((frame) => `  ${frame}`),
      ]),
    ...(stacks.length > MOST_STACKS
      ? [`... and ${stacks.length - MOST_STACKS} more stacks, which orte-ps --json lists`]
      : []),
  ];
}

/** "node[1-3] (connecting); node4 (sending the daemon)" */
export function describeAwaited(awaited: readonly DaemonRecord[]): string {
  const stages = [...groupBy(awaited, ({ stage = 'launching' }) => stage)].map(
    ([stage, hosts]) => `${clip(foldHosts(hosts.map(({ name }) => name)))} (${stage})`,
  );
  return firstFew(stages, 3).join('; ');
}
