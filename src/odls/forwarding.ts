// Which of the caller's variables reach the ranks.

import { parseEnvironment, type ByteText, type Environment } from '../core/byte-text.ts';

const anyOf = (names: string): RegExp =>
  new RegExp(`^(${names.trim().replace(/\s+/g, '|').replaceAll('*', '[^=]*')})=`);

/** True of one host or one login only. A rank gets its own host's. */
const HOST_BOUND = anyOf(`
  HOME USER LOGNAME SHELL MAIL HOST HOSTNAME HOSTTYPE MACHTYPE OSTYPE TMPDIR TMP TEMP
  DISPLAY WAYLAND_DISPLAY XAUTHORITY WINDOWID SESSION_MANAGER DBUS_* XDG_* SSH_* GPG_* KRB5CCNAME
  TMUX TMUX_PANE STY INVOCATION_ID JOURNAL_STREAM NOTIFY_SOCKET
  *_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK
  SLURMD_* SLURM_NODEID SLURM_CPUS_ON_NODE SLURM_GPUS_ON_NODE SLURM_JOB_GPUS SLURM_TOPOLOGY_* PBS_NODENUM
`);

/** The identity of a rank of an enclosing job, and what only our own start-up reads. No rank gets these. */
const ENCLOSING = anyOf(`
  PMI_FD PMI_PORT PMI_ID PMI_RANK PMI_SIZE PMI_JOBID PMI_KVS PMI_SPAWNED PMI_HOSTNAME PMI_SUBVERSION PMIX_(?!MCA_)*
  OMPI_COMM_WORLD_* OMPI_WORLD_* OMPI_PARENT_PORT OMPI_ARGV OMPI_MCA_ess* OMPI_MCA_pmix
  OMPI_MCA_orte_(hnp_uri|local_daemon_uri|launch|ess_*|*_session_dir|precondition_transports|bound_at_launch)
  PRTE_LAUNCHED HYDI_CONTROL_FD MPI_LOCALNRANKS MPI_LOCALRANKID
  SLURM_PROCID SLURM_LOCALID SLURM_GTIDS SLURM_TASK_PID
  ORTE_JOB ORTE_SHM_DIR ORTE_SHEPHERD _
`);

/** An enclosing job of ours sets these for its own directories and hosts. */
const ENCLOSING_SETTINGS = anyOf('OMPI_MCA_*_backing_directory OMPI_MCA_mpi_oversubscribe');

export interface SortedEnvironment {
  readonly everywhere: ByteText[];
  readonly thisHost: ByteText[];
}

export function sortEnvironment(entries: readonly ByteText[]): SortedEnvironment {
  const sorted: SortedEnvironment = { everywhere: [], thisHost: [] };
  const nested = entries.some((entry) => entry.startsWith('ORTE_JOB='));
  for (const entry of entries) {
    if (ENCLOSING.test(entry) || (nested && ENCLOSING_SETTINGS.test(entry))) continue;
    (HOST_BOUND.test(entry) ? sorted.thisHost : sorted.everywhere).push(entry);
  }
  return sorted;
}

/** What a daemon's own login contributes: all of it, unless it is itself inside a job. */
export function loginEnvironment(entries: readonly ByteText[]): Environment {
  return parseEnvironment(entries.filter((entry) => !ENCLOSING.test(entry)));
}
