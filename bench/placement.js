// Mapping, reading hostfiles, and tagged and filed output, on small and large inputs.

import { writeFileSync } from 'node:fs';
import { MPIRUN } from '../test/support/run.js';

const OPEN_MPI = ['mpirun.openmpi', '--allow-run-as-root', '--mca', 'odls_base_sigkill_timeout', '0'];
const linesOf = (count, line) => Array.from({ length: count }, (_, index) => `${line(index)}\n`).join('');

async function benchMaps({ compare, scratch }, onHead) {
  const dryRun = (cores, ...args) =>
    onHead([MPIRUN, '--dry-run', '--topology', `package:2 core:${cores / 2}`, ...args, 'true']);
  const write = (name, text) => (writeFileSync(`${scratch}/${name}`, text), `${scratch}/${name}`);

  for (const hosts of [4, 500]) {
    const args = [
      '--hostfile',
      write(
        'hosts',
        linesOf(hosts, (host) => `n${host} slots=16`),
      ),
      '--bind-to',
      'core',
    ];
    // Open MPI's dry run always ends in an internal error, so its map is looked for instead of its status.
    const lastRank = `"$@" 2>&1 | grep -c 'Process rank: ${hosts * 16 - 1} '`;
    const theirs = [...OPEN_MPI, '--do-not-launch', '--do-not-resolve', '--display-map', ...args, 'true'];
    await compare(`map, bind and show ${hosts * 16} ranks on ${hosts} hosts`, {
      'orte-ts': dryRun(16, ...args),
      'Open MPI 4': onHead(['sh', '-c', lastRank, 'sh', ...theirs], {
        HWLOC_SYNTHETIC: 'package:2 core:8 pu:1',
      }),
    });
  }

  const [hosts, ranks] = [10_000, 1_000_000];
  const counted = write(
    'counted',
    linesOf(hosts, (host) => `n${host} slots=100`),
  );
  const repeated = write(
    'repeated',
    linesOf(ranks, (rank) => `n${rank % hosts}`),
  );
  const pinned = write(
    'pinned',
    linesOf(ranks, (rank) => `rank ${rank}=n${rank % hosts} slot=${Math.floor(rank / hosts)}`),
  );
  for (const [title, ...args] of [
    ['read a hostfile of 10,000 lines, for one rank', '--hostfile', counted, '-np', '1'],
    ['read a hostfile of 1,000,000 lines, for one rank', '--hostfile', repeated, '-np', '1'],
    [
      'map 1,000,000 ranks on 10,000 hosts by node, as JSON',
      '--hostfile',
      counted,
      '--map-by',
      'node',
      '--json',
    ],
    ['the same from a rankfile', '--rankfile', pinned, '--json'],
  ])
    await compare(title, { 'orte-ts': dryRun(100, ...args) }, { runs: 3 });
}

async function benchOutput({ compare, scratch }, onHead) {
  for (const [size, bytes] of [
    ['4 KB', 1000],
    ['200 MB', 50_000_000],
  ]) {
    const writers = ['-np', '4', 'sh', '-c', `yes ${'x'.repeat(79)} 2>&- | head -c ${bytes}`];
    const [ours, openMpi, hydra] = [[MPIRUN], [...OPEN_MPI, '--oversubscribe'], ['mpiexec.hydra']].map(
      (launcher) =>
        (...options) =>
          onHead([...launcher, ...options, ...writers]),
    );
    await compare(
      `${size} of tagged 80-byte lines from 4 ranks`,
      {
        'orte-ts': ours('--tag-output'),
        'orte-ts --no-pty': ours('--tag-output', '--no-pty'),
        'Open MPI 4': openMpi('--tag-output'),
        'Hydra (pipes)': hydra('-l'),
      },
      { runs: 3 },
    );
    await compare(
      `${size} from 4 ranks to a file each`,
      {
        'orte-ts': ours('--output-filename', `${scratch}/ours:nocopy`),
        'orte-ts --no-pty': ours('--output-filename', `${scratch}/ours:nocopy`, '--no-pty'),
        'Open MPI 4': openMpi('--output-filename', `${scratch}/theirs:nocopy`),
        'Hydra (pipes)': hydra('-outfile-pattern', `${scratch}/hydra.%r`),
      },
      { runs: 3 },
    );
  }
}

export default async function (bench) {
  const cluster = bench.cluster(1);
  const onHead = (argv, env) => cluster.on('head', argv, env);
  await benchMaps(bench, onHead);
  await benchOutput(bench, onHead);
}
