// What a launcher must do for an MPI library, as jobs on a test cluster. Each passes or gives its reason.

import { existsSync } from 'node:fs';
import { MPIRUN, ROOT } from '../support/run.js';
import { compile } from './libraries.js';

export const PROGRAMS = `${ROOT}/test/interop/programs`;

/** Exactly once. UCX prints warnings to stdout too. */
const printsOk = ({ status, lines }) => status === 0 && lines.filter((line) => line === 'ok').length === 1;

/** Hydra exits with the bare signal. */
const wasKilled = ({ status }) => status % 128 === 9;

const sessions = (count) => ({
  job: (program, hosts) => ['-np', hosts.length * 2, program('sessions'), hosts.length * 2, count],
  absent: ({ name }) => /^openmpi4/.test(name),
});

/**
 * `job` is given the path of a `program` by its name, and the `hosts`, which have two slots each.
 * It returns the arguments that follow the host list. `absent` is true of a library that has no such feature.
 */
export const FEATURES = {
  'wire-up': {
    job: (program, hosts) => ['-np', hosts.length * 2, program('world'), hosts.length * 2],
  },
  MPMD: {
    job: (program) => ['-np', 1, program('world'), 4, 0, ':', '-np', 3, program('world'), 4, 1],
  },
  'two programs in turn': {
    job: (program) => ['-np', 4, 'sh', '-c', '"$0" 4 >/dev/null && "$0" 4', program('world')],
  },
  abort: {
    job: (program) => ['-np', 4, program('ending'), 'abort'],
    passes: ({ status }) => status === 42,
  },
  'killed rank': {
    job: (program) => ['-np', 4, program('ending'), 'kill'],
    passes: wasKilled,
  },
  'true cause of a crash': {
    job: (program) => ['-np', 2, '--map-by', 'node', program('crash'), 9],
    passes: wasKilled,
  },
  'rank lost during start-up': {
    job: (program) => ['-np', 3, program('hello'), ':', '-np', 1, 'sh', '-c', 'sleep 1; kill -9 $$'],
    passes: wasKilled,
  },
  'publish, lookup': {
    job: (program) => ['-np', 4, program('names')],
  },
  'connect, accept': {
    job: (program) => ['-np', 4, program('connect')],
  },
  spawn: {
    job: (program, hosts) => ['-np', 2, program('spawn'), 'any', hosts.length * 2 - 2],
  },
  'spawn into freed slots': {
    job: (program) => ['-np', 1, program('spawn'), 'any', 5, 2],
  },
  'spawn with host, wdir, env': {
    job: (program, hosts) => ['-np', 1, program('spawn'), 'placed', hosts.at(-1), hosts.at(-2)],
  },
  'failed spawn': {
    job: (program) => ['-np', 1, program('spawn'), 'missing'],
  },
  'reordered graph': {
    job: (program, hosts) => ['-np', hosts.length * 2, program('graph')],
    // No other library involves its launcher in this.
    absent: ({ family }) => family !== 'openmpi',
  },
  sessions: sessions(1),
  'two sessions in turn': sessions(2),
  'mpi4py.futures': {
    job: (_program, _hosts, { python }) => ['-np', 1, python, `${PROGRAMS}/futures.py`],
    passes: ({ status, stdout }, hosts) =>
      status === 0 && stdout === `328350 ${[...hosts, ...hosts].sort().slice(1).join(' ')}\n`,
    absent: ({ python }) => !python,
  },
};

/** Open MPI's launcher believes the slot counts, and the hosts of a test cluster share their cores. */
export const sharingOptions = ({ family }) =>
  family === 'mpich' ? [] : ['--bind-to', 'none', '--mca', 'mpi_yield_when_idle', '1'];

/** The start of a command line that names the hosts, for our launcher or the library's own. */
export function launch(library, hosts, own, slots = 2) {
  const list = hosts.map((host) => `${host}:${slots}`).join(',');
  if (!own) return [MPIRUN, '-H', list];
  return [library.launcher, library.family === 'mpich' ? '-hosts' : '-H', list, ...sharingOptions(library)];
}

/** Builds one of the programs in the cluster's home, unless it is there. */
export function programFor(cluster, library, name) {
  const output = `${cluster.home}/${name}.${library.name}`;
  return existsSync(output) ? output : compile(library, `${PROGRAMS}/${name}.c`, output);
}

/** Gives undefined if the feature works and leaves nothing behind, and otherwise what happened. */
export async function tryFeature(cluster, library, feature, nodes, { own, options = [], seconds = 60 } = {}) {
  const hosts = library.oneHost ? nodes.map(() => nodes[0]) : nodes;
  const { job, passes = printsOk } = feature;
  const args = job((name) => programFor(cluster, library, name), hosts, library);
  const argv = [...launch(library, hosts, own), ...options, ...args].map(String);
  const env = { ...library.env, MPIEXEC_TIMEOUT: seconds };
  const result = await cluster.run('head', argv, { env, timeout: (seconds + 15) * 1000 });
  if (!passes(result, hosts))
    return `${argv.join(' ')}\nexit ${result.status}\n${result.stdout}${result.stderr}`;
  return (!own && cluster.leftovers()) || undefined;
}
