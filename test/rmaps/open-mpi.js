// Asks the real Open MPI where it would put the ranks, on hosts of a made-up shape. It launches nothing.

import { spawnSync } from 'node:child_process';
import { withFiles } from './plan.js';

/** Each rank's `{ host, cpus }`, or null if Open MPI refuses. */
export function askOpenMpi(args, files, shape) {
  const { stdout } = withFiles(files, (cwd) =>
    spawnSync(
      'mpirun.openmpi',
      ['--allow-run-as-root', '--do-not-launch', '--do-not-resolve', '--display-map', ...args],
      {
        cwd,
        env: {
          PATH: process.env.PATH,
          HOME: cwd,
          TMPDIR: cwd,
          HWLOC_SYNTHETIC: shape,
          HWLOC_COMPONENTS: 'synthetic,stop',
        },
        encoding: 'utf8',
        timeout: 30_000,
      },
    ),
  );
  const ranks = [];
  let host;
  for (const line of stdout.split('\n')) {
    host = /Data for node: (\S+)/.exec(line)?.[1] ?? host;
    const [, rank, picture] = /Process rank: (\d+) Bound: .*?((?:\[[B./]+\])*)$/.exec(line) ?? [];
    if (rank === undefined) continue;
    const cpus = [...picture.replace(/[^B.]/g, '')].flatMap((mark, cpu) => (mark === 'B' ? [cpu] : []));
    ranks[rank] = { host, cpus: picture ? cpus : null };
  }
  return ranks.length > 0 ? ranks : null;
}
