// Launch time where the built-in ssh client is not used: through the system's ssh, and under Slurm.

import { startSlurm } from '../test/plm/slurm.js';
import { MPIRUN } from '../test/support/run.js';
import { installPeers, launchers } from './launch.js';

const SIZES = [2, 32];

async function benchSystemSsh(compare, cluster, hosts) {
  const lines = launchers(cluster, hosts, 1, ['hostname'], ['--mca', 'plm_rsh_agent', 'ssh']);
  await compare(`hostname on ${hosts} hosts, all through the system's ssh`, lines, { runs: 3 });
}

async function benchSlurm(compare, cluster, slurm, hosts) {
  const { hydra, openmpi5, openmpi4 } = installPeers();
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
    SLURM_TASKS_PER_NODE: `1(x${hosts})`,
  };
  const inJob = (...launcher) => cluster.on('head', [...launcher, '-n', String(hosts), 'hostname'], env);
  await compare(`hostname on ${hosts} nodes of a Slurm job`, {
    'orte-ts': inJob(MPIRUN),
    Hydra: inJob(hydra),
    'Open MPI 5': inJob(openmpi5),
    'Open MPI 4': inJob(openmpi4),
    'srun alone': inJob('srun'),
    'orte-ts, an srun for each node': inJob(MPIRUN, '--mca', 'plm_slurm_shared_step', '0'),
  });
  await cluster.run('head', ['scancel', id], { env: slurm });
}

export default async function ({ compare, cluster: startCluster }) {
  const cluster = startCluster(SIZES.at(-1));
  for (const hosts of SIZES) await benchSystemSsh(compare, cluster, hosts);
  const slurm = await startSlurm(cluster);
  for (const hosts of SIZES) await benchSlurm(compare, cluster, slurm, hosts);
}
