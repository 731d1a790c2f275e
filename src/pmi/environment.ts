// The variables by which every MPI library finds its server, and those that keep it inside the job's bounds.

import type { ByteText, Environment } from '../core/byte-text.ts';
import type { Rank } from '../core/ids.ts';
import { PMI_FD, type WireUpEnvironment } from '../core/pmi-runtime.ts';
import { contains } from '../core/ranges.ts';
import type { World } from '../core/world.ts';
import type { PmiJob } from './job.ts';
import { MAX_DESCRIBED_RANKS, transportKey } from './pmix/job-data.ts';

/** A value for one setting, under each name that it has. Users who set any of the names get none. */
type Default = readonly [value: ByteText, ...names: string[]];

/** What the launcher and Open MPI itself put in a rank's environment to describe that one world. */
const WORLD_IDENTITY = /^OMPI_MCA_(orte_|ess|pmix=|initial_wdir=|num_procs=|mpi_oversubscribe=)/;

/** Where ranks outnumber cores, one that spins holds the core that its peer needs for a whole time slice. */
export const YIELD_WHEN_IDLE: Default[] = [
  ['1', 'OMPI_MCA_mpi_yield_when_idle'],
  ['1', 'MPIR_CVAR_CH4_PROGRESS_THROTTLE'],
  ['16', 'MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT'],
  ['2', 'I_MPI_THREAD_YIELD'],
  ['1', 'I_MPI_SPIN_COUNT'],
];

function defaultsFor({ runtime }: PmiJob, world: World): Default[] {
  const defaults: Default[] = [
    // MPICH 5 refuses to choose between two servers.
    ['1', 'MPIR_CVAR_PMI_VERSION'],
    // Segments in the job's own directory go with it, and cannot collide with another job's.
    [runtime.shmDir, 'OMPI_MCA_btl_vader_backing_directory', 'OMPI_MCA_btl_sm_backing_directory'],
    [runtime.shmDir, 'OMPI_MCA_osc_sm_backing_directory'],
    [runtime.shmDir, 'OMPI_MCA_osc_rdma_backing_directory'],
    // Binding is the launcher's decision, and so is not binding.
    ['1', 'OMPI_MCA_orte_bound_at_launch'],
    ['0', 'I_MPI_PIN'],
    ['0', 'MV2_ENABLE_AFFINITY', 'MVP_ENABLE_AFFINITY'],
  ];
  if (contains(world.oversubscribed, runtime.vpid)) defaults.push(...YIELD_WHEN_IDLE);
  // This optional reordering of ranks needs the host of every rank, which so large a world is not told.
  if (world.size > MAX_DESCRIBED_RANKS) defaults.push(['^treematch', 'OMPI_MCA_topo']);
  return defaults;
}

export function wireUpEnvironment(job: PmiJob, world: World, given: Environment): WireUpEnvironment {
  const { runtime } = job;
  const host = runtime.hostName(runtime.vpid);
  const uri = `orted.${runtime.vpid};tcp4://127.0.0.1:${runtime.port}`;
  const shared: Environment = {
    PMIX_NAMESPACE: world.name,
    PMIX_HOSTNAME: host,
    // The variable's name selects the encoding. PMIx 2 is invited so that it is refused by name:
    // a client that finds no server runs as a job of one.
    PMIX_SERVER_URI3: uri,
    PMIX_SERVER_URI21: uri,
    PMIX_SERVER_URI2: uri,
    PMIX_VERSION: '3.2.3',
    PMIX_GDS_MODULE: 'hash',
    PMIX_SECURITY_MODE: 'native',
    PMIX_BFROP_BUFFER_TYPE: 'PMIX_BFROP_BUFFER_NON_DESC',
    // Otherwise Open MPI 4 looks for its own daemon, finds none, and runs as a job of one.
    OMPI_MCA_schizo: 'ompi',
    OMPI_MCA_orte_precondition_transports: transportKey(job),
    ...(runtime.pmiPort ? { PMI_PORT: `127.0.0.1:${runtime.port}` } : { PMI_FD: String(PMI_FD) }),
    PMI_SIZE: String(world.size),
    PMI_HOSTNAME: host,
    PMI_SPAWNED: world.spawn ? '1' : '0',
  };
  for (const [value, ...names] of defaultsFor(job, world)) {
    if (names.some((name) => name in given)) continue;
    for (const name of names) {
      shared[name] = value;
      job.defaults.add(`${name}=${value}`);
    }
  }
  const of = (rank: Rank): Environment => ({
    PMIX_RANK: String(rank),
    PMI_RANK: String(rank),
    ...(runtime.pmiPort && { PMI_ID: String(world.firstProc + rank) }),
  });
  return { shared, of };
}

/** Open MPI hands all its variables to the processes that it spawns, which must not take ours for the user's. */
export function passesToChildren(job: PmiJob, entry: ByteText): boolean {
  return !WORLD_IDENTITY.test(entry) && !job.defaults.has(entry);
}
