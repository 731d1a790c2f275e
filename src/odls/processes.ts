// Reads this host's processes from /proc. Any of them may end while we look.

import { readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { defined } from '../core/assert.ts';
import type { ProcessIdentity } from '../core/host-facts.ts';
import { groupBy } from '../core/keyed.ts';

export interface ProcessEntry {
  readonly pid: number;
  readonly name: string;
  readonly parent: number;
  readonly group: number;
  /** In ticks since boot. With the pid, it names one process for good. */
  readonly startTime: string;
  /** `R` runs, `D` waits for a device or a file system, and `S` sleeps. */
  readonly state: string;
  /** Its exit status is settled, though it has not gone yet. */
  readonly exiting: boolean;
  /** With that of the children that it has reaped. */
  readonly cpuMs: number;
}

/** The kernel's PF_EXITING, PF_DUMPCORE and PF_SIGNALED. */
const EXITING_FLAGS = 0x4 | 0x200 | 0x400;
/** /proc counts in hundredths of a second, whatever the kernel's own tick is. */
export const TICK_MS = 10;

/** Empty if the process has gone or is not ours to read. Node reads UTF-8 much faster, so ask for it unless bytes matter. */
export function readProcFile(path: string, encoding: 'latin1' | 'utf8' = 'latin1'): string {
  try {
    return readFileSync(`/proc/${path}`, encoding);
  } catch {
    return '';
  }
}

/** Follows what each main thread has started, and so costs the same however many processes the host has. */
export function withDescendants(pid: number): number[] {
  const pids = [pid];
  for (const parent of pids)
    pids.push(...readProcFile(`${parent}/task/${parent}/children`).split(' ').filter(Boolean).map(Number));
  return pids;
}

/** The fields of /proc/PID/stat, numbered from the one after the name. */
export function readStat(pid: number): { name: string; fields: string[] } | undefined {
  const match = /^\d+ \((.*)\) (.*)/s.exec(readProcFile(`${pid}/stat`, 'utf8'));
  return match ? { name: defined(match[1]), fields: defined(match[2]).split(' ') } : undefined;
}

/** Undefined for a zombie too: it holds nothing but its pid. */
export function readProcess(pid: number): ProcessEntry | undefined {
  const stat = readStat(pid);
  if (!stat) return undefined;
  const { name, fields } = stat;
  const [state = '', parent, group] = fields;
  const [flags, threads, startTime = ''] = [fields[6], fields[17], fields[19]];
  if ((state === 'Z' || state === 'X') && Number(threads) <= 1) return undefined;
  const cpuTicks = fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0);
  return {
    pid,
    name,
    parent: Number(parent),
    group: Number(group),
    startTime,
    state,
    exiting: (Number(flags) & EXITING_FLAGS) !== 0,
    cpuMs: cpuTicks * TICK_MS,
  };
}

export const identify = (pid: number): ProcessIdentity => [pid, readProcess(pid)?.startTime ?? ''];

/** The process as it is now; undefined if it has gone, even if its pid has passed to another. */
export function findProcess([pid, startTime]: ProcessIdentity): ProcessEntry | undefined {
  const current = readProcess(pid);
  return current?.startTime === startTime ? current : undefined;
}

export const reread = ({ pid, startTime }: ProcessEntry): ProcessEntry | undefined =>
  findProcess([pid, startTime]);

/** Where a link below /proc leads. Empty if we cannot tell. */
export function linkTarget(path: string): string {
  try {
    return readlinkSync(`/proc/${path}`, 'latin1');
  } catch {
    return '';
  }
}

/** What one of a process's descriptors leads to, such as `pipe:[1234]`. */
export const descriptorTarget = (pid: number, fd: number | string): string => linkTarget(`${pid}/fd/${fd}`);

/** One of the variables that the process was started with. */
export function variableOf(pid: number, name: string): string | undefined {
  return new RegExp(`(?:^|\\0)${name}=([^\\0]*)`).exec(readProcFile(`${pid}/environ`))?.[1];
}

export function isOwnProcess({ pid }: ProcessEntry): boolean {
  return statSync(`/proc/${pid}`, { throwIfNoEntry: false })?.uid === defined(process.getuid)();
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
export function signalProcess(entry: ProcessEntry, signal: NodeJS.Signals): void {
  try {
    if (entry.pid > 1 && reread(entry)) process.kill(entry.pid, signal);
  } catch {
    // It has ended, or has become another user's.
  }
}

let space: { bootId: string; pidNamespace: string } | undefined;

/** A pid means the same process only to those who agree on both of these. */
export function pidSpace(): NonNullable<typeof space> {
  return (space ??= {
    bootId: readProcFile('sys/kernel/random/boot_id', 'utf8').trim(),
    pidNamespace: readlinkSync('/proc/self/ns/pid'),
  });
}

export function oomKillCount(): number {
  return Number(/^oom_kill (\d+)/m.exec(readProcFile('vmstat', 'utf8'))?.[1] ?? 0);
}
