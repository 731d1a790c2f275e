// What an MPI program waits for: its start against its library's own launcher, wire-up by job size, and spawn.

import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { environmentEntries } from '../src/core/byte-text.ts';
import { Files } from '../src/core/files.ts';
import { probeHints } from '../src/odls/probe-hints.ts';
import { YIELD_WHEN_IDLE } from '../src/pmi/environment.ts';
import { launch, programFor } from '../test/interop/features.js';
import { installLibrary, LIBRARIES } from '../test/interop/libraries.js';
import { ROOT } from '../test/support/run.js';
import { failureOf } from './compare.js';

const HOSTS = 8;
/** What we give ranks that share cores. `launch` tells Open MPI's launcher the same. */
const MPICH_YIELDS = YIELD_WHEN_IDLE.filter(([, name]) => name.startsWith('MPIR_')).map(
  ([value, name]) => `${name}=${value}`,
);
const WIRE_UP_HOSTS = 4;
const WIRE_UP_SIZES = [4, 16, 64, 256];

function available(names) {
  return names.flatMap((name) => {
    try {
      return installLibrary(name);
    } catch (error) {
      console.log(`\nskipped: ${error.message}`);
      return [];
    }
  });
}

async function benchExchanges(compare, cluster) {
  const hosts = cluster.nodes.slice(0, WIRE_UP_HOSTS);
  const libpmix = execFileSync('pkg-config', ['--cflags', '--libs', 'pmix'], { encoding: 'utf8' })
    .trim()
    .split(' ');
  for (const [protocol, peer, options] of [
    ['pmi1', LIBRARIES.mpich40, []],
    ['pmix', LIBRARIES.openmpi41, libpmix],
  ]) {
    const program = `${cluster.home}/${protocol}`;
    execFileSync('cc', ['-O1', '-o', program, `${ROOT}/bench/wire-up/${protocol}.c`, ...options]);
    for (const size of WIRE_UP_SIZES) {
      const perHost = size / hosts.length;
      const exchange = (own) => async () => {
        const argv = [...launch(peer, hosts, own, perHost), '-np', size, program, size, perHost];
        const { status, stdout, stderr } = await cluster.run('head', argv.map(String));
        if (status !== 0) throw failureOf({ status, stderr });
        return Number(stdout);
      };
      await compare(`Put, share and read ${size} addresses on ${hosts.length} hosts, ${protocol}`, {
        'orte-ts': exchange(false),
        [peer.family === 'mpich' ? 'Hydra' : 'Open MPI 4']: exchange(true),
      });
    }
  }
}

async function benchWrapped(compare, cluster, library) {
  const wrapper = `${cluster.home}/wrapper`;
  const script = `${cluster.home}/hello.py`;
  writeFileSync(wrapper, '#!/bin/sh\nexec "$@"\n', { mode: 0o755 });
  writeFileSync(script, 'from mpi4py import MPI\nprint(MPI.COMM_WORLD.allreduce(1))\n');
  for (const [how, argv] of [
    ['behind a wrapper script', [wrapper, programFor(cluster, library, 'hello')]],
    ['with mpi4py', [library.python, script]],
  ]) {
    const command = (own) =>
      cluster.on('head', [...launch(library, cluster.nodes, own), '-np', `${HOSTS * 2}`, ...argv]);
    await compare(`MPI hello on ${HOSTS} hosts x 2, ${library.title}, ${how}`, {
      'orte-ts': command(false),
      'its own launcher': command(true),
    });
  }
}

export default async function ({ compare, cluster: startCluster }) {
  const cluster = startCluster(HOSTS);

  /** Us, the library's launcher, and that launcher with the start-up hints that we would give. */
  async function contenders(library, hosts, size, name, ...args) {
    const program = programFor(cluster, library, name);
    const hints = environmentEntries(
      await probeHints(
        { path: program, argv: [program], cwd: cluster.home },
        { HOME: cluster.home },
        new Files(),
        {},
      ),
    );
    if (library.family === 'mpich' && hosts.length > 1) hints.push(...MPICH_YIELDS);
    const exported = hints.flatMap((hint) =>
      library.family === 'mpich' ? ['-genv', ...hint.split('=')] : ['-x', hint],
    );
    const command = (own, ...options) =>
      cluster.on('head', [...launch(library, hosts, own), ...options, '-np', String(size), program, ...args]);
    return {
      'orte-ts': command(false),
      'its own launcher': command(true),
      'its own launcher, with our hints': command(true, ...exported),
      'orte-ts, without hints': command(false, '--mca', 'odls_spare_probing', '0'),
    };
  }

  const libraries = available(['openmpi41', 'openmpi5', 'mpich5']);
  for (const library of libraries)
    await compare(
      `MPI hello on ${HOSTS} hosts x 2, ${library.title}`,
      await contenders(library, cluster.nodes, HOSTS * 2, 'hello'),
      { runs: 9 },
    );
  await benchWrapped(compare, cluster, LIBRARIES.openmpi5);
  for (const [hosts, children] of [
    [1, 1],
    [HOSTS, HOSTS * 2 - 1],
  ])
    for (const library of libraries)
      await compare(
        `One rank spawns ${children} on ${hosts} hosts, ${library.title}`,
        await contenders(library, cluster.nodes.slice(0, hosts), 1, 'spawn', 'any', String(children)),
        { runs: 3 },
      );

  await benchExchanges(compare, cluster);
}
