// Real programs, each judged by its own check, on four ranks over two hosts.

import { copyFileSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { install, PACKAGES } from '../support/needs.js';
import { MPIRUN } from '../support/run.js';
import { installLibrary, installPrefix } from './libraries.js';
import { PROGRAMS } from './features.js';

const MELT = '/usr/share/lammps/examples/melt/in.melt';
const SCALAPACK = `/usr/lib/${process.arch === 'arm64' ? 'aarch64' : 'x86_64'}-linux-gnu/scalapack/openmpi-tests`;
const SMALL_HPCC = '/usr/share/doc/hpcc/examples/_hpccinf.txt';

const WATER_TOPOLOGY = `#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
water
[ molecules ]
`;

/** The energy at step 250 is that of a run on one rank. */
const melted = ({ stdout }) => /on 4 procs/.test(stdout) && /^\s*250\s.*\s-2\.28121\d*\s/m.test(stdout);

const osuCollective = (name) => ({
  prepare: () => [
    `${installLibrary('mvapich').prefix}/libexec/osu-micro-benchmarks/mpi/collective/osu_${name}`,
    ...'--validation -m 4:256 -i 5 -x 1'.split(' '),
  ],
  passes: ({ stdout }) => stdout.match(/\bPass$/gm)?.length === 7,
});

/** `prepare` installs what is needed, fills the directory `dir`, and gives mpirun's arguments. */
export const APPLICATIONS = {
  'HPC Challenge, Open MPI 4.1': {
    prepare({ dir }) {
      install(PACKAGES.applications);
      copyFileSync(SMALL_HPCC, `${dir}/hpccinf.txt`);
      return ['hpcc'];
    },
    passes(_result, dir) {
      const report = readFileSync(`${dir}/hpccoutf.txt`, 'utf8');
      return /^Success=1$/m.test(report) && /^CommWorldProcs=4$/m.test(report) && !report.includes('FAILED');
    },
  },
  'LAMMPS melt, Open MPI 4.1': {
    prepare() {
      install(['lammps', 'lammps-examples']);
      return ['lmp', '-in', MELT, '-log', 'none'];
    },
    passes: melted,
  },
  'ScaLAPACK xdlu, Open MPI 4.1': {
    prepare({ dir }) {
      install(['scalapack-mpi-test']);
      copyFileSync(`${SCALAPACK}/LU.dat`, `${dir}/LU.dat`);
      return [`${SCALAPACK}/xdlu`];
    },
    passes: ({ stdout }) => /\b240 tests completed and passed/.test(stdout),
  },
  'GROMACS water box, Open MPI 4.1': {
    async prepare({ dir, run }) {
      install(['gromacs']);
      writeFileSync(`${dir}/topol.top`, WATER_TOPOLOGY);
      writeFileSync(`${dir}/grompp.mdp`, 'nsteps = 200\ncoulombtype = PME\n');
      await run('gmx solvate -cs spc216.gro -box 4 4 4 -o conf.gro -p topol.top'.split(' '));
      await run(['gmx', 'grompp']);
      return ['gmx_mpi', 'mdrun', '-ntomp', '1'];
    },
    passes: (_result, dir) =>
      /Using 4 MPI processes.*Finished mdrun/s.test(readFileSync(`${dir}/md.log`, 'utf8')),
  },
  'OSU allreduce, MVAPICH': osuCollective('allreduce'),
  'OSU alltoall, MVAPICH': osuCollective('alltoall'),
  'OSU bcast, MVAPICH': osuCollective('bcast'),
  'PyTorch gloo, --torch-env': {
    prepare: () => [
      ...['--torch-env', `${installPrefix('pytorch', ['pytorch-cpu=*=cpu_generic*'])}/bin/python`],
      `${PROGRAMS}/gloo.py`,
    ],
    passes: ({ lines }) => lines.join() === [0, 1, 2, 3].map((rank) => `${rank} ${rank % 2} 6`).join(),
  },
};

/** Gives undefined if the application passes and leaves nothing behind, and otherwise what happened. */
export async function tryApplication(cluster, { prepare, passes }) {
  const dir = mkdtempSync(`${cluster.home}/application-`);
  const run = (argv) => cluster.run('head', argv, { cwd: dir, timeout: 900_000 });
  const argv = [MPIRUN, '-H', 'node1:2,node2:2', '-np', '4', ...(await prepare({ dir, run }))];
  const result = await run(argv);
  if (result.status === 0 && passes(result, dir)) return cluster.leftovers() || undefined;
  return `${argv.join(' ')}\nexit ${result.status}\n${result.stdout}${result.stderr}`;
}
