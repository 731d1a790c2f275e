// Launch time, cold and warm, against Hydra and Open MPI 4 and 5, all at their defaults.

import { writeFileSync } from 'node:fs';
import { installLibrary } from '../test/interop/libraries.js';
import { MPIRUN, ROOT } from '../test/support/run.js';

export function installPeers() {
  const [hydra, openmpi5, openmpi4] = ['mpich5', 'openmpi5', 'openmpi41'].map(
    (name) => installLibrary(name).launcher,
  );
  return { hydra, openmpi5, openmpi4 };
}

/** Command lines that run `perHost` copies of `program` on the cluster's first `hosts` nodes. */
export function launchers(cluster, hosts, perHost, program, ourOptions = []) {
  const { hydra, openmpi5, openmpi4 } = installPeers();
  const list = cluster.nodes
    .slice(0, hosts)
    .map((node) => `${node}:${perHost}`)
    .join(',');
  const on = (...argv) => cluster.on('head', [...argv, '-np', `${hosts * perHost}`, ...program]);
  return {
    'orte-ts': on(MPIRUN, ...ourOptions, '-H', list),
    Hydra: on(hydra, '-hosts', list),
    'Open MPI 5': on(openmpi5, '-H', list),
    'Open MPI 4': on(openmpi4, '-H', list),
  };
}

export const orteDvm = (cluster, ...args) => cluster.run('head', [`${ROOT}/bin/orte-dvm`, ...args]);

export default async function ({ compare, cluster: startCluster, scratch }) {
  const { hydra, openmpi5, openmpi4 } = installPeers();
  const cluster = startCluster(32);
  const quickSsh = `${scratch}/ssh`;
  writeFileSync(quickSsh, '#!/bin/sh\nexec ssh -o KexAlgorithms=curve25519-sha256 "$@"\n', { mode: 0o755 });

  const compareCold = (on, hosts, runs, others = {}) => {
    const lines = launchers(on, hosts, 1, ['hostname']);
    const curve25519 = lines.Hydra.toSpliced(
      lines.Hydra.indexOf(hydra) + 1,
      0,
      '-launcher',
      'ssh',
      '-launcher-exec',
      quickSsh,
    );
    // What a peer that hung has left must not slow the next contender.
    const afterFailure = () => (on.down(), on.up());
    return compare(
      `hostname on ${hosts} hosts`,
      { ...lines, 'Hydra, curve25519 ssh': curve25519, ...others },
      { runs, afterFailure },
    );
  };
  await compareCold(cluster, 4, 5);
  await compareCold(cluster, 32, 9);

  await orteDvm(cluster, 'start', '-H', cluster.nodes.slice(0, 32).join(','));
  const warm = launchers(cluster, 32, 1, ['hostname'], ['--dvm']);
  await compare(
    'hostname on 32 hosts, on persistent daemons',
    { 'orte-ts --dvm': warm['orte-ts'], Hydra: warm.Hydra },
    { runs: 7 },
  );
  await orteDvm(cluster, 'stop');

  for (const [count, runs] of [
    [4, 41],
    [512, 7],
    [2000, 3],
  ]) {
    const on = (...argv) =>
      cluster.on('head', ['timeout', '-s', 'KILL', '20', ...argv, '-np', `${count}`, '/bin/true']);
    const openmpi = count <= 512 && {
      'Open MPI 5': on(openmpi5, '--oversubscribe'),
      'Open MPI 4': on(openmpi4, '--oversubscribe'),
    };
    await compare(
      `${count} local ranks of /bin/true`,
      { 'orte-ts': on(MPIRUN), Hydra: on(hydra), ...openmpi },
      { runs },
    );
  }
  // The default tree is quicker where hosts have their own cores, but more daemons load ssh2, and here that adds up.
  const large = startCluster(128);
  const wide = launchers(large, 128, 1, ['hostname'], ['--mca', 'routed_radix', '64'])['orte-ts'];
  await compareCold(large, 128, 3, { 'orte-ts, radix 64': wide });
}
