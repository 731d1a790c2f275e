// Our side of native/shepherd/front.c: the process that the caller started, and that runs us behind it.

import { readFileSync, writeSync } from 'node:fs';
import type { HostFacts } from './host-facts.ts';
import { limitValues, mapLimits, type Limits, type ProcessSetup } from './process-setup.ts';
import { namesIn, type NameIn } from './shepherd-constants.ts';
import { UserError } from './user-error.ts';

/** What a rank's terminal gets where ours has no size. */
const DEFAULT_TERMINAL = { rows: 24, columns: 80 };

export interface Front {
  readonly pid: number;
  /** The root shepherd's socket. */
  readonly shepherd: string;
  /** The caller's, from before the front changed it for Node's sake. */
  readonly setup: ProcessSetup;
  readonly interfaces: HostFacts['interfaces'];
}

type Start = Record<'front' | 'notes' | 'rows' | 'columns' | 'umask', number> & {
  readonly shepherd: string;
  readonly limits: Limits;
  readonly interfaces: HostFacts['interfaces'];
};

let start: Start | undefined;

/** Not at import time, which for a snapshot is the build's. */
function readStart(): Start | undefined {
  const text = process.env.ORTE_START;
  if (text) start ??= JSON.parse(text) as Start;
  return start;
}

export function readFront(): Front {
  const found = readStart();
  if (!found) throw new UserError("this is not a command of its own; use those in the package's bin/");
  const { front, shepherd, rows, columns, umask, interfaces } = found;
  const limits = mapLimits((name) => (found.limits[name] < 0 ? Infinity : found.limits[name]));
  const terminal = rows > 0 && columns > 0 ? { rows, columns } : DEFAULT_TERMINAL;
  return { pid: front, shepherd, setup: { umask, limits, terminal }, interfaces };
}

/** To the user, the command itself is then stopped. */
export function isFrontStopped(): boolean {
  const pid = readStart()?.front;
  try {
    return pid !== undefined && /\) T /.test(readFileSync(`/proc/${pid}/stat`, 'latin1'));
  } catch {
    return false;
  }
}

export function tellFront(note: NameIn<'note'>, text = ''): void {
  const notes = readStart()?.notes;
  if (notes !== undefined)
    writeSync(notes, `${namesIn('note').indexOf(note)} ${text.replaceAll('\0', '')}\0`);
}

/** Until we are ready the front answers signals and --timeout for us, and it then names this path. */
export function noteAwaitedPath(path?: string): void {
  tellFront('waiting', path && `still waiting for ${path}`);
}

/** For reading a user's path in a way that blocks, which only a command's start may do. */
export function mayBlock<Result>(path: string, action: () => Result): Result {
  noteAwaitedPath(path);
  try {
    return action();
  } finally {
    noteAwaitedPath();
  }
}

/** A command line for a program that passes its limits on, and so must have the caller's and not ours. */
export function underCallersLimits(payloadDir: string, argv: readonly string[]): [string, ...string[]] {
  const limits = limitValues(readFront().setup.limits).map(String);
  return [`${payloadDir}/shepherd`, 'limit', ...limits, ...argv];
}
