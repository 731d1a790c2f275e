// Makes sure that nothing of a lost daemon runs on. It may be cut off and not know it yet, with its ranks at work.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Predecessor } from '../core/host-facts.ts';
import { killMarked } from './leftovers.ts';
import { findProcess, signalProcess } from './processes.ts';

const RETRY_MS = 2;
/** Shepherds kill first, and may then take long to remove files. */
const MOST_TRIES = 1000;

export async function endPredecessor({ processes, markers }: Predecessor): Promise<void> {
  const daemon = findProcess(processes.daemon);
  if (daemon) signalProcess(daemon, 'SIGKILL');
  // Its shepherds now clean up, and its front waits for them.
  for (let tries = 0; tries < MOST_TRIES && findProcess(processes.front); tries++) await sleep(RETRY_MS);
  // They may have been killed too.
  await killMarked(new Set(markers));
}
