// Asks the real Open MPI where it puts the ranks, on hosts of a made-up shape.

import { spawnSync } from 'node:child_process';
import { withFiles } from './plan.js';

/** Stands in for ssh, so that each "host" is a daemon here with a directory of its own. */
const AGENT = 'export TMPDIR="$TMPDIR/$1"; mkdir "$TMPDIR"; shift; eval "$*"';

const PARAMS = {
  plm_rsh_agent: '/bin/sh agent',
  plm_rsh_no_tree_spawn: 1,
  oob_tcp_if_include: 'lo',
  if_base_do_not_resolve: 1,
  odls_base_sigkill_timeout: 0,

  orte_leave_session_attached: 1,
};

/**
 * Each rank's `{ host, cpus }`, or null if Open MPI refuses. It launches, since --do-not-launch maps
 * otherwise. It shows CPUs only for this host, and does so before it finds that they are made up.
 */
export function askOpenMpi(args, { files = {}, shape }) {
  const params = Object.entries(PARAMS).flatMap(([name, value]) => ['--mca', name, String(value)]);
  const { stdout, error } = withFiles({ ...files, agent: AGENT }, (cwd) =>
    spawnSync('mpirun.openmpi', ['--allow-run-as-root', '--display-map', ...params, ...args], {
      cwd,
      env: { PATH: process.env.PATH, HOME: cwd, TMPDIR: cwd, HWLOC_SYNTHETIC: shape, HWLOC_THISSYSTEM: '1' },
      encoding: 'utf8',
      timeout: 30_000,
    }),
  );
  if (error) throw error;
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
