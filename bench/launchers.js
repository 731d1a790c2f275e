// Launch time where the built-in ssh client is not used: through the system's ssh, and under Slurm.

import { programFor, sharingOptions } from '../test/interop/features.js';
import { installLibrary } from '../test/interop/libraries.js';
import { startSlurm } from '../test/plm/slurm.js';
import { MPIRUN } from '../test/support/run.js';
import { installPeers, launchers } from './launch.js';

const SIZES = [2, 32];
const HELLO_HOSTS = 8;

async function benchSystemSsh(compare, cluster, hosts) {
  const lines = launchers(cluster, hosts, 1, ['hostname'], ['--mca', 'plm_rsh_agent', 'ssh']);
  await compare(`hostname on ${hosts} hosts, all through the system's ssh`, lines, { runs: 3 });
}

/** `work` is given a function that makes a command line run inside the job. */
async function inSlurmJob(cluster, slurm, hosts, perHost, work) {
  const nodes = `node[1-${hosts}]`;
  // One allocation serves every run, so that the wait for the scheduler is not timed. It has whole nodes:
  // with one CPU of each, Slurm would put every host of this cluster on the same core.
  const salloc = ['salloc', '--no-shell', '--exclusive', `--nodes=${hosts}`, `--nodelist=${nodes}`];
  const { stderr } = await cluster.run('head', salloc, { env: slurm });
  const id = /Granted job allocation (\d+)/.exec(stderr)?.[1];
  if (!id) throw new Error(`salloc failed: ${stderr}`);
  const env = {
    ...slurm,
    SLURM_JOB_ID: id,
    SLURM_JOBID: id,
    SLURM_JOB_NODELIST: nodes,
    SLURM_NODELIST: nodes,
    SLURM_JOB_NUM_NODES: hosts,
    SLURM_NNODES: hosts,
    SLURM_TASKS_PER_NODE: `${perHost}(x${hosts})`,
  };
  await work((...argv) => cluster.on('head', argv, env));
  await cluster.run('head', ['scancel', id], { env: slurm });
}

function benchHostname(compare, hosts, inJob) {
  const { hydra, openmpi5, openmpi4 } = installPeers();
  const hostname = (...launcher) => inJob(...launcher, '-n', String(hosts), 'hostname');
  return compare(`hostname on ${hosts} nodes of a Slurm job`, {
    'orte-ts': hostname(MPIRUN),
    Hydra: hostname(hydra),
    'Open MPI 5': hostname(openmpi5),
    'Open MPI 4': hostname(openmpi4),
    'srun alone': hostname('srun'),
    'orte-ts, an srun for each node': hostname(MPIRUN, '--mca', 'plm_slurm_shared_step', '0'),
  });
}

async function benchHello(compare, cluster, inJob) {
  for (const library of ['openmpi41', 'openmpi5', 'mpich5'].map(installLibrary)) {
    const job = ['-n', String(HELLO_HOSTS * 2), programFor(cluster, library, 'hello')];
    await compare(`MPI hello on ${HELLO_HOSTS} nodes x 2 of a Slurm job, ${library.title}`, {
      'orte-ts': inJob(MPIRUN, ...job),
      'its own launcher': inJob(library.launcher, ...sharingOptions(library), ...job),
    });
  }
}

export default async function ({ compare, cluster: startCluster }) {
  const cluster = startCluster(SIZES.at(-1));
  for (const hosts of SIZES) await benchSystemSsh(compare, cluster, hosts);
  const slurm = await startSlurm(cluster);
  for (const hosts of SIZES)
    await inSlurmJob(cluster, slurm, hosts, 1, (inJob) => benchHostname(compare, hosts, inJob));
  await inSlurmJob(cluster, slurm, HELLO_HOSTS, 2, (inJob) => benchHello(compare, cluster, inJob));
}
