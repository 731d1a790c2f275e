// Launch time where the built-in ssh client is not used: through the system's ssh, and under Slurm.

import { startSlurm } from '../test/plm/slurm.js';
import { MPIRUN } from '../test/support/run.js';
import { installPeers } from './launch.js';

const HOSTS = 32;

export default async function ({ compare, cluster: startCluster }) {
  const { hydra, openmpi5, openmpi4 } = installPeers();
  const cluster = startCluster(HOSTS);
  const list = cluster.nodes.join(',');
  const job = ['-np', String(HOSTS), 'hostname'];

  const overSsh = (...argv) => cluster.on('head', [...argv, ...job]);
  await compare(`hostname on ${HOSTS} hosts, all through the system's ssh`, {
    'orte-ts': overSsh(MPIRUN, '--mca', 'plm_rsh_agent', 'ssh', '-H', list),
    Hydra: overSsh(hydra, '-hosts', list),
    'Open MPI 5': overSsh(openmpi5, '-H', list),
    'Open MPI 4': overSsh(openmpi4, '-H', list),
  });

  // One allocation serves every run, so that the wait for the scheduler is not timed. It has whole nodes:
  // with one CPU of each, Slurm would put every host of this cluster on the same core.
  const slurm = await startSlurm(cluster);
  const { stderr } = await cluster.run('head', ['salloc', '--no-shell', '--exclusive', `--nodes=${HOSTS}`], {
    env: slurm,
  });
  const id = /Granted job allocation (\d+)/.exec(stderr)?.[1];
  if (!id) throw new Error(`salloc failed: ${stderr}`);
  const nodes = `node[1-${HOSTS}]`;
  const env = {
    ...slurm,
    SLURM_JOB_ID: id,
    SLURM_JOBID: id,
    SLURM_JOB_NODELIST: nodes,
    SLURM_NODELIST: nodes,
    SLURM_JOB_NUM_NODES: HOSTS,
    SLURM_NNODES: HOSTS,
    SLURM_TASKS_PER_NODE: `1(x${HOSTS})`,
  };
  const inJob = (...launcher) => cluster.on('head', [...launcher, ...job.with(0, '-n')], env);
  await compare(`hostname on ${HOSTS} nodes of a Slurm job`, {
    'orte-ts': inJob(MPIRUN),
    Hydra: inJob(hydra),
    'Open MPI 5': inJob(openmpi5),
    'Open MPI 4': inJob(openmpi4),
    'srun alone': inJob('srun'),
    'orte-ts, an srun for each node': inJob(MPIRUN, '--mca', 'plm_slurm_shared_step', '0'),
  });
}
