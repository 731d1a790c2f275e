// Which of the caller's variables reach the ranks.

import { parseEnvironment, type ByteText, type Environment } from '../core/byte-text.ts';
import { nodeIdOf, withoutDaemonsStep } from '../core/slurm-variables.ts';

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

const valueOf = (entry: ByteText): ByteText => entry.slice(entry.indexOf('=') + 1);

/** These describe one host, login or container, so ours cannot hold on another. */
const isHostBound = anyOf(`
  HOME USER LOGNAME SHELL MAIL HOSTNAME KRB5CCNAME
  DISPLAY WAYLAND_DISPLAY XAUTHORITY WINDOWID SESSION_MANAGER DBUS_* GPG_TTY GPG_AGENT_INFO
  XDG_RUNTIME_DIR XDG_SESSION_* XDG_SEAT* XDG_VTNR
  SSH_CLIENT SSH_CONNECTION SSH_TTY SSH_AUTH_SOCK SSH_AGENT_PID SSH_ORIGINAL_COMMAND SSH_USER_AUTH
  TMUX TMUX_PANE STY INVOCATION_ID JOURNAL_STREAM NOTIFY_SOCKET NVIDIA_VISIBLE_DEVICES
  SLURMD_* SLURM_NODEID SLURM_CPUS_ON_NODE SLURM_GPUS_ON_NODE SLURM_JOB_GPUS SLURM_STEP_GPUS
  SLURM_TOPOLOGY_* PBS_NODENUM PBS_VNODENUM PBS_TASKNUM SGE_BINDING SGE_HGR_* SGE_JOB_SPOOL_DIR LSB_BIND_*
  FLUX_URI
  POD_IP *_POD_IP POD_IPS POD_NAME *_POD_NAME POD_UID *_POD_UID JOB_COMPLETION_INDEX K_MPI_JOB_ROLE
`);

const namesDevices = anyOf('*_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK');
const namesTemporaryDirectory = anyOf('TMPDIR TMP TEMP');
/** A user may have set these, but so may the host, whose own value then wins. */
const yieldsToHost = anyOf('HOST HOSTTYPE MACHTYPE OSTYPE XDG_* KUBERNETES_* NODE_NAME NODE_IP HOST_IP');
/** A scheduler that sets one of these has chosen the GPUs of each host apart. */
const showsScheduledGpus = anyOf(
  'SLURM_JOB_GPUS SLURM_STEP_GPUS CUDA_VISIBLE_DEVICES_ORIG PBS_GPUFILE SGE_HGR_*',
);
/** These name the host where all ranks meet, though a start-up file may have each host name itself. */
const MEETING_POINT = /MASTER|HEAD|SERVER|COORDINATOR|RDZV/;

/** The identity of a rank of an enclosing job, the way to another launcher, and what only our own start-up reads. No rank gets these. */
const isIdentity = anyOf(`
  PMI_FD PMI_PORT PMI_ID PMI_RANK PMI_SIZE PMI_JOBID PMI_KVS PMI_SPAWNED PMI_HOSTNAME PMI_SUBVERSION PMIX_*
  OMPI_COMM_WORLD_* OMPI_WORLD_* OMPI_PARENT_PORT OMPI_ARGV OMPI_MCA_ess* OMPI_MCA_pmix
  OMPI_MCA_orte_hnp_uri OMPI_MCA_orte_local_daemon_uri OMPI_MCA_orte_launch OMPI_MCA_orte_ess_*
  OMPI_MCA_orte_*_session_dir OMPI_MCA_orte_precondition_transports OMPI_MCA_orte_bound_at_launch
  I_MPI_PMI_LIBRARY I_MPI_PMI PRTE_LAUNCHED HYDI_CONTROL_FD MPI_LOCALNRANKS MPI_LOCALRANKID
  SLURM_PROCID SLURM_LOCALID SLURM_GTIDS SLURM_TASK_PID
  ORTE_JOB ORTE_NIC ORTE_SHM_DIR ORTE_PRELOAD_DIR _
`);

const isForNoRank = (entry: ByteText): boolean => isIdentity(entry) && !entry.startsWith('PMIX_MCA_');

/** An enclosing job of ours sets these for its own directories and hosts. */
const isEnclosingSetting = anyOf(
  'OMPI_MCA_*_backing_directory OMPI_MCA_mpi_oversubscribe ORTE_HEARTBEAT_FILE',
);

export interface SortedEnvironment {
  readonly everywhere: ByteText[];
  /** For the hosts that have no value of their own. */
  readonly fallbacks: ByteText[];
  /** For mpirun's own host. It includes the fallbacks. */
  readonly thisHost: ByteText[];
}

export function sortEnvironment(entries: readonly ByteText[], hostname: string): SortedEnvironment {
  const sorted: SortedEnvironment = { everywhere: [], fallbacks: [], thisHost: [] };
  const nested = entries.some((entry) => entry.startsWith('ORTE_JOB='));
  const holdsElsewhere = (entry: ByteText): boolean => {
    if (!namesDevices(entry)) return valueOf(entry).split('.')[0] !== hostname.split('.')[0];
    const namesOneDevice = /(GPU|MIG)-/.test(valueOf(entry));
    return !namesOneDevice && !entries.some(showsScheduledGpus);
  };
  for (const entry of entries) {
    if (isForNoRank(entry) || (nested && isEnclosingSetting(entry))) continue;
    if (isHostBound(entry)) {
      sorted.thisHost.push(entry);
    } else if (yieldsToHost(entry) || namesDevices(entry) || namesTemporaryDirectory(entry)) {
      sorted.thisHost.push(entry);
      if (holdsElsewhere(entry)) sorted.fallbacks.push(entry);
    } else {
      sorted.everywhere.push(entry);
    }
  }
  return sorted;
}

/** What a daemon's own login contributes: all of it, unless it is itself inside a job. */
export function loginEnvironment(entries: readonly ByteText[]): Environment {
  return withoutDaemonsStep(parseEnvironment(entries.filter((entry) => !isForNoRank(entry))));
}

/** The directories that fallbacks name, which hold on this host only if it has them. */
export function directoriesToCheck(login: Environment, fallbacks: readonly ByteText[]): ByteText[] {
  const wanted = parseEnvironment(fallbacks.filter(namesTemporaryDirectory));
  return Object.entries(wanted).flatMap(([name, value]) =>
    !(name in login) && value.startsWith('/') ? value : [],
  );
}

export interface HostView {
  readonly login: Environment;
  /** Those of `directoriesToCheck` that are not there. */
  readonly missing: readonly ByteText[];
  /** Whether this is the host's own name or one of its addresses. */
  namesThisHost(value: ByteText): boolean;
}

/** The caller's variables over the login's, as they are on one host. */
export function mergeEnvironments(
  { everywhere, fallbacks }: Record<'everywhere' | 'fallbacks', readonly ByteText[]>,
  host: HostView,
): Environment {
  const usable = fallbacks.filter((entry) => !host.missing.includes(valueOf(entry)));
  const merged = { ...parseEnvironment(usable), ...host.login };
  for (const [name, value] of Object.entries(parseEnvironment(everywhere))) {
    const own = host.login[name];
    const keepsOwn =
      own !== undefined && own !== value && host.namesThisHost(own) && !MEETING_POINT.test(name);
    if (!keepsOwn) merged[name] = value;
  }
  const nodeId = merged.SLURM_NODEID ?? nodeIdOf(merged);
  if (nodeId !== undefined) merged.SLURM_NODEID = nodeId;
  return merged;
}
