// The MPI libraries that the interop run and the benchmarks use, and how to install them and build for them.

import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { install, PACKAGES } from '../support/needs.js';

/** Outside /tmp and the home directory, so that every host of a test cluster sees it. */
const PREFIXES = '/var/tmp/orte-ts-mpi';

const conda = (name, title, family, packages) => ({
  name,
  title,
  family,
  packages,
  prefix: `${PREFIXES}/${name}`,
  mpicc: `${PREFIXES}/${name}/bin/mpicc`,
  launcher: `${PREFIXES}/${name}/bin/${family === 'openmpi' ? 'mpirun' : 'mpiexec.hydra'}`,
  python: packages.includes('mpi4py') ? `${PREFIXES}/${name}/bin/python` : undefined,
});

const debian = (name, title, family, python) => ({
  name,
  title,
  family,
  mpicc: `/usr/bin/mpicc.${family}`,
  launcher: `/usr/bin/mpirun.${family}`,
  python,
});

/**
 * By name. `family` says whose options the library's own `launcher` takes; Debian's have no `prefix`.
 * `env` is what activating the prefix would set.
 */
export const LIBRARIES = Object.fromEntries(
  [
    conda('openmpi40', 'Open MPI 4.0', 'openmpi', ['openmpi=4.0']),
    debian('openmpi41', 'Open MPI 4.1', 'openmpi', '/usr/bin/python3'),
    conda('openmpi5', 'Open MPI 5', 'openmpi', ['openmpi=5', 'mpi4py']),
    // Across hosts this build hangs in MPI_Finalize, under its own launcher too.
    { ...debian('mpich40', 'MPICH 4.0 (one host)', 'mpich'), oneHost: true },
    conda('mpich43', 'MPICH 4.3', 'mpich', ['mpich=4.3', 'mpi4py']),
    conda('mpich5', 'MPICH 5', 'mpich', ['mpich=5', 'mpi4py']),
    conda('mvapich', 'MVAPICH', 'mpich', ['mvapich']),
    // Its package has no headers or compiler wrapper, but it keeps to MPICH's binary interface.
    {
      ...conda('impi', 'Intel MPI', 'mpich', ['impi_rt']),
      mpicc: undefined,
      headersOf: 'mpich5',
      env: {
        I_MPI_ROOT: `${PREFIXES}/impi`,
        FI_PROVIDER_PATH: `${PREFIXES}/impi/lib`,
        LD_LIBRARY_PATH: `${PREFIXES}/impi/lib`,
      },
    },
  ].map((library) => [library.name, library]),
);

/** Installs conda-forge's `packages` under PREFIXES, unless they are there, and returns their prefix. */
export function installPrefix(name, packages) {
  const prefix = `${PREFIXES}/${name}`;
  const records = existsSync(`${prefix}/conda-meta`) ? readdirSync(`${prefix}/conda-meta`) : [];
  if (packages.every((spec) => records.some((record) => record.startsWith(`${spec.split('=')[0]}-`))))
    return prefix;
  if (spawnSync('micromamba', ['--version']).error)
    throw new Error(
      `${packages.join(' ')} comes from conda-forge: put micromamba on PATH and run this again`,
    );
  console.error(`installing ${packages.join(' ')} in ${prefix}`);
  const options = ['--quiet', '--yes', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge'];
  execFileSync('micromamba', ['create', ...options, ...packages], { stdio: ['ignore', 'ignore', 'inherit'] });
  return prefix;
}

/** Makes one of LIBRARIES ready for use, and returns it. */
export function installLibrary(name) {
  const library = LIBRARIES[name];
  if (library.prefix) installPrefix(name, library.packages);
  else install(PACKAGES[library.family]);
  if (library.headersOf) installLibrary(library.headersOf);
  if (!existsSync(library.launcher))
    throw new Error(`${library.title} is not installed: there is no ${library.launcher}`);
  return library;
}

/** Builds a C program with the machine's own compiler. It finds its library with no variable set. */
export function compile({ mpicc = 'cc', prefix, headersOf }, source, output, ...flags) {
  const options = prefix ? [`-Wl,-rpath,${prefix}/lib`] : [];
  if (headersOf) options.push(`-I${LIBRARIES[headersOf].prefix}/include`, `${prefix}/lib/libmpi.so.12`);
  execFileSync(mpicc, ['-O1', '-o', output, source, ...options, ...flags], {
    env: { ...process.env, OMPI_CC: 'cc', MPICH_CC: 'cc' },
    stdio: ['ignore', 'inherit', 'inherit'],
  });
  return output;
}
