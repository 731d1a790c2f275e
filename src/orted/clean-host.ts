// All that orte-clean does on one host. On another host it is run by a daemon.

import type { CleanRequest, CleanResult } from '../core/cleaning.ts';
import { cleanDeadSessions } from '../odls/dead-sessions.ts';
import { readBuild } from '../plm/build.ts';
import { pruneDaemonCache } from '../plm/daemon-cache.ts';

export async function cleanHost(payloadDir: string, { dryRun }: CleanRequest): Promise<CleanResult> {
  const result = await cleanDeadSessions(dryRun);
  const report = (path: string): number => result.removed.push(`the old cache entry ${path}`);
  pruneDaemonCache({ keepId: readBuild(payloadDir).id, dryRun, report });
  return result;
}
