// Finds what jobs left when their shepherds could not clean up.

import { defined } from '../core/assert.ts';
import {
  descendantsOf,
  isOwnProcess,
  listProcesses,
  signalProcess,
  variableOf,
  type ProcessEntry,
} from './processes.ts';

const RETRY_MS = 10;
const MOST_TRIES = 500;

export interface Leftover extends ProcessEntry {
  readonly marker: string;
}

const isOwn = (entry: ProcessEntry): boolean => entry.pid !== process.pid && isOwnProcess(entry);

/** Our own user's processes that carry one of these markers, and their descendants, which may have dropped it. */
export function findMarked(markers: ReadonlySet<string>): Leftover[] {
  const all = markers.size > 0 ? listProcesses().filter(isOwn) : [];
  const found = new Map<number, Leftover>();
  for (const entry of all) {
    const marker = variableOf(entry.pid, 'ORTE_JOB') ?? '';
    if (markers.has(marker)) found.set(entry.pid, { ...entry, marker });
  }
  for (const entry of descendantsOf([...found.keys()], all))
    if (!found.has(entry.pid))
      found.set(entry.pid, { ...entry, marker: defined(found.get(entry.parent)).marker });
  return [...found.values()];
}

/** Repeats, since they may fork while we kill. Returns those that would not die. */
export async function killMarked(markers: ReadonlySet<string>): Promise<Leftover[]> {
  for (let tries = 0; ; tries++) {
    const found = findMarked(markers);
    if (found.length === 0 || tries === MOST_TRIES) return found;
    for (const entry of found) signalProcess(entry, 'SIGKILL');
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}
