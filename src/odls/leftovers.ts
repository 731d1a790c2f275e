// Finds what a job left when its shepherd could not clean up.

import { statSync } from 'node:fs';
import { descendantsOf, listProcesses, readProcFile, signalProcess, type ProcessEntry } from './processes.ts';

const RETRY_MS = 10;
const MOST_TRIES = 500;

/** Our own user's processes that carry the job's marker, and their descendants, which may have dropped it. */
export function findMarked(marker: string): ProcessEntry[] {
  const all = listProcesses().filter(({ pid }) => {
    return (
      pid !== process.pid && statSync(`/proc/${pid}`, { throwIfNoEntry: false })?.uid === process.getuid!()
    );
  });
  const marked = all.filter(({ pid }) =>
    `\0${readProcFile(`${pid}/environ`)}`.includes(`\0ORTE_JOB=${marker}\0`),
  );
  const below = descendantsOf(
    marked.map(({ pid }) => pid),
    all,
  );
  return [...new Set([...marked, ...below])];
}

/** Repeats, since they may fork while we kill. Returns those that would not die. */
export async function killMarked(marker: string): Promise<ProcessEntry[]> {
  for (let tries = 0; ; tries++) {
    const found = findMarked(marker);
    if (found.length === 0 || tries === MOST_TRIES) return found;
    for (const entry of found) signalProcess(entry, 'SIGKILL');
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}
