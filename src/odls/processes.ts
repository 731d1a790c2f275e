// Reads this host's processes from /proc. Any of them may end while we look.

import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { groupBy } from '../core/keyed.ts';

export interface ProcessEntry {
  readonly pid: number;
  readonly name: string;
  readonly parent: number;
  readonly group: number;
  /** In ticks since boot. With the pid, it names one process for good. */
  readonly startTime: string;
}

/** Empty if the process has gone or is not ours to read. */
export function readProcFile(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, 'latin1');
  } catch {
    return '';
  }
}

/** The fields of /proc/PID/stat, numbered from the one after the name. */
export function readStat(pid: number): { name: string; fields: string[] } | undefined {
  const match = /^\d+ \((.*)\) (.*)/s.exec(readProcFile(`${pid}/stat`));
  return match ? { name: match[1]!, fields: match[2]!.split(' ') } : undefined;
}

/** Undefined for a zombie too: it holds nothing but its pid. */
export function readProcess(pid: number): ProcessEntry | undefined {
  const stat = readStat(pid);
  if (!stat) return undefined;
  const { name, fields } = stat;
  const [state, threads] = [fields[0], fields[17]];
  if ((state === 'Z' || state === 'X') && Number(threads) <= 1) return undefined;
  return { pid, name, parent: Number(fields[1]), group: Number(fields[2]), startTime: fields[19]! };
}

export function listProcesses(): ProcessEntry[] {
  return readdirSync('/proc').flatMap((entry) => (/^\d+$/.test(entry) && readProcess(Number(entry))) || []);
}

/** Each comes after its parent. */
export function descendantsOf(ancestors: readonly number[], all = listProcesses()): ProcessEntry[] {
  const children = groupBy(all, ({ parent }) => parent);
  const found = new Set(ancestors.flatMap((pid) => children.get(pid) ?? []));
  for (const { pid } of found) for (const child of children.get(pid) ?? []) found.add(child);
  return [...found];
}

/** Does nothing if the pid has since gone, or passed to another process. */
export function signalProcess({ pid, startTime }: ProcessEntry, signal: NodeJS.Signals): void {
  try {
    if (readProcess(pid)?.startTime === startTime) process.kill(pid, signal);
  } catch {
    // It has ended, or has become another user's.
  }
}

let space: { bootId: string; pidNamespace: string } | undefined;

/** A pid means the same process only to those who agree on both of these. */
export function pidSpace(): NonNullable<typeof space> {
  return (space ??= {
    bootId: readProcFile('sys/kernel/random/boot_id').trim(),
    pidNamespace: readlinkSync('/proc/self/ns/pid'),
  });
}

export function oomKillCount(): number {
  return Number(/^oom_kill (\d+)/m.exec(readProcFile('vmstat'))?.[1] ?? 0);
}
