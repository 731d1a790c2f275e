// Which of the caller's variables reach the ranks.

import { parseEnvironment, type ByteText, type Environment } from '../core/byte-text.ts';

/** Tests an entry against names, which may have one `*`. A regular expression takes a millisecond to compile. */
function anyOf(text: string): (entry: ByteText) => boolean {
  const names = text.replaceAll('\n', ' ').split(' ');
  const exact = new Set(names);
  const patterns = names
    .filter((name) => name.includes('*'))
    .map((name) => name.split('*') as [string, string]);
  return (entry) => {
    const name = entry.slice(0, entry.indexOf('='));
    return exact.has(name) || patterns.some((ends) => name.startsWith(ends[0]) && name.endsWith(ends[1]));
  };
}

/** True of one host or one login only. A rank gets its own host's. */
const isHostBound = anyOf(`
  HOME USER LOGNAME SHELL MAIL HOST HOSTNAME HOSTTYPE MACHTYPE OSTYPE TMPDIR TMP TEMP
  DISPLAY WAYLAND_DISPLAY XAUTHORITY WINDOWID SESSION_MANAGER DBUS_* XDG_* SSH_* GPG_* KRB5CCNAME
  TMUX TMUX_PANE STY INVOCATION_ID JOURNAL_STREAM NOTIFY_SOCKET
  *_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK
  SLURMD_* SLURM_NODEID SLURM_CPUS_ON_NODE SLURM_GPUS_ON_NODE SLURM_JOB_GPUS SLURM_TOPOLOGY_* PBS_NODENUM
`);

/** The identity of a rank of an enclosing job, and what only our own start-up reads. No rank gets these. */
const isIdentity = anyOf(`
  PMI_FD PMI_PORT PMI_ID PMI_RANK PMI_SIZE PMI_JOBID PMI_KVS PMI_SPAWNED PMI_HOSTNAME PMI_SUBVERSION PMIX_*
  OMPI_COMM_WORLD_* OMPI_WORLD_* OMPI_PARENT_PORT OMPI_ARGV OMPI_MCA_ess* OMPI_MCA_pmix
  OMPI_MCA_orte_hnp_uri OMPI_MCA_orte_local_daemon_uri OMPI_MCA_orte_launch OMPI_MCA_orte_ess_*
  OMPI_MCA_orte_*_session_dir OMPI_MCA_orte_precondition_transports OMPI_MCA_orte_bound_at_launch
  PRTE_LAUNCHED HYDI_CONTROL_FD MPI_LOCALNRANKS MPI_LOCALRANKID
  SLURM_PROCID SLURM_LOCALID SLURM_GTIDS SLURM_TASK_PID
  ORTE_JOB ORTE_SHM_DIR ORTE_SHEPHERD _
`);

const isForNoRank = (entry: ByteText): boolean => isIdentity(entry) && !entry.startsWith('PMIX_MCA_');

/** An enclosing job of ours sets these for its own directories and hosts. */
const isEnclosingSetting = anyOf('OMPI_MCA_*_backing_directory OMPI_MCA_mpi_oversubscribe');

export interface SortedEnvironment {
  readonly everywhere: ByteText[];
  readonly thisHost: ByteText[];
}

export function sortEnvironment(entries: readonly ByteText[]): SortedEnvironment {
  const sorted: SortedEnvironment = { everywhere: [], thisHost: [] };
  const nested = entries.some((entry) => entry.startsWith('ORTE_JOB='));
  for (const entry of entries) {
    if (isForNoRank(entry) || (nested && isEnclosingSetting(entry))) continue;
    (isHostBound(entry) ? sorted.thisHost : sorted.everywhere).push(entry);
  }
  return sorted;
}

/** What a daemon's own login contributes: all of it, unless it is itself inside a job. */
export function loginEnvironment(entries: readonly ByteText[]): Environment {
  return parseEnvironment(entries.filter((entry) => !isForNoRank(entry)));
}
