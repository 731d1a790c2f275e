// The ranks that run on this host, for jobs whose mpirun is on another. They are known by their variables in /proc.

import { hostname, uptime } from 'node:os';
import { defined } from '../../core/assert.ts';
import { readable } from '../../core/byte-text.ts';
import { groupBy, obtain } from '../../core/keyed.ts';
import type { Detail, RankStatus } from '../../core/proc-status.ts';
import {
  descendantsOf,
  isOwnProcess,
  listProcesses,
  readProcFile,
  TICK_MS,
  variableOf,
  type ProcessEntry,
} from '../../odls/processes.ts';
import { Sampler } from '../../odls/sampling.ts';
import type { HeadReport } from './protocol.ts';

/** By marker and node rank. What a job's shepherd has below it is that job's. */
function findFamilies(known: ReadonlySet<string | undefined>): Map<string, ProcessEntry[]> {
  const all = listProcesses();
  const shepherds = new Set(
    all.filter((entry) => entry.name === 'shepherd' && isOwnProcess(entry)).map(({ pid }) => pid),
  );
  const families = new Map<string, ProcessEntry[]>();
  const ranks = all.filter(
    ({ pid, parent }) =>
      shepherds.has(parent) &&
      !shepherds.has(pid) &&
      variableOf(pid, 'ORTE_JOB') !== variableOf(parent, 'ORTE_JOB'),
  );
  for (const entry of ranks.sort((a, b) => Number(a.startTime) - Number(b.startTime))) {
    const marker = variableOf(entry.pid, 'ORTE_JOB');
    if (marker === undefined || known.has(marker)) continue;
    const key = `${marker} ${variableOf(entry.pid, 'OMPI_COMM_WORLD_NODE_RANK')}`;
    obtain(families, key, () => []).push(entry, ...descendantsOf([entry.pid], all));
  }
  return families;
}

export class LocalJobs {
  private families = new Map<string, ProcessEntry[]>();
  private readonly sampler = new Sampler(() => this.families);

  /** `known` has the markers of the jobs that an mpirun here has described. */
  async describe(detail: Detail, known: ReadonlySet<string | undefined>): Promise<HeadReport[]> {
    this.families = findFamilies(known);
    const samples = await this.sampler.sample(detail);
    const host = hostname();
    return [...groupBy(this.families, ([key]) => key.split(' ')[0])].map(([marker, families]): HeadReport => {
      const ranks = families.map(([key, [first]]): RankStatus => {
        const { pid } = defined(first);
        const world = Number(variableOf(pid, 'PMIX_NAMESPACE')?.split('@')[1] ?? 1) - 1;
        return {
          world,
          rank: Number(variableOf(pid, 'OMPI_COMM_WORLD_RANK')),
          host,
          pid,
          phase: 'running',
          ...defined(samples.get(key)),
        };
      });
      ranks.sort((a, b) => a.world - b.world || a.rank - b.rank);
      const oldest = defined(defined(families[0])[1][0]);
      const startedMs = Number(oldest.startTime) * TICK_MS;
      const seconds = Math.max(0, Math.round(uptime() - startedMs / 1000));
      const command = readable(readProcFile(`${oldest.pid}/cmdline`).replaceAll('\0', ' ').trim());
      // A session directory's name ends with its daemon's pid.
      const pid = Number(variableOf(oldest.pid, 'ORTE_SHM_DIR')?.split('.').at(-1));
      const hosts = [{ name: host, state: 'up', pid, ranks: ranks.length }];
      return {
        pid,
        seconds,
        isDaemon: true,
        hosts,
        jobs: [{ marker, command, seconds, hosts: [host], state: 'running', ranks }],
      };
    });
  }
}
