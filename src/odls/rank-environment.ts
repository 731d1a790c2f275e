// The variables that tell a rank who it is: Open MPI's, Hydra's and, on request, torchrun's.

import { defined } from '../core/assert.ts';
import { parseEnvironment, type ByteText, type Environment } from '../core/byte-text.ts';
import type { RankDevices } from '../core/devices.ts';
import type { HostFacts } from '../core/host-facts.ts';
import type { Rank, Vpid } from '../core/ids.ts';
import type { JobSettings } from '../core/job-settings.ts';
import { vpidRangesOf, vpidsOf } from '../core/layout.ts';
import { contains, countOf, parseRanges } from '../core/ranges.ts';
import type { App, World } from '../core/world.ts';
import type { Executable, Session } from './host-services.ts';

/** The kernel refuses a variable of 128 KiB, and these only inform. */
const INFORMATION_LIMIT = 16 * 1024;

export interface WorldOnHost {
  readonly settings: JobSettings;
  readonly world: World;
  readonly vpid: Vpid;
  readonly localSize: number;
  readonly facts: Pick<HostFacts, 'topology' | 'cpuQuota'>;
  readonly session: Session;
  readonly preloadDir?: ByteText;
}

/** What the user chose for this app: the variables that the job has on this host, then -x and --prefix. */
export function givenEnvironment(onHost: Environment, settings: JobSettings, app: App): Environment {
  const terminal: Environment = settings.dumbTerminal ? { TERM: 'dumb' } : {};
  const given: Environment = { ...onHost, ...terminal, ...parseEnvironment(app.env) };
  // Some programs take this for leave to use colour, whatever TERM says.
  if (settings.dumbTerminal && given.TERM === 'dumb') delete given.COLORTERM;
  const prefix = app.prefix ?? settings.prefix;
  if (prefix === undefined) return given;
  for (const [name, folder] of [
    ['PATH', 'bin'],
    ['LD_LIBRARY_PATH', 'lib'],
  ] as const) {
    given[name] = [`${prefix}/${folder}`, given[name]].filter(Boolean).join(':');
  }
  return given;
}

/**
 * Node answers a SIGUSR1 that it has no handler for yet by opening its debugger to every user of the host, and
 * we relay that signal. It cannot listen on this address. A wrapper may hide that the program is Node's, so all
 * ranks get this, except that a user's own NODE_OPTIONS is added to only for a program that plainly is.
 */
export function nodeDebuggerGuard(
  given: Environment,
  { path, argv, interpreter = '' }: Executable,
): Environment {
  const guard = '--inspect-port=[ff02::1]:0';
  const options = given.NODE_OPTIONS;
  if ([options ?? '', ...argv].some((text) => text.includes('--inspect'))) return {};
  if (options === undefined) return { NODE_OPTIONS: guard };
  return /\bnode(js)?\b[^/]*$/.test(interpreter || path) ? { NODE_OPTIONS: `${guard} ${options}` } : {};
}

/** A variable of torchrun's that the user gave with -x stays as it is. */
function unlessGiven(variables: Environment, app: App): Environment {
  const given = parseEnvironment(app.env);
  return Object.fromEntries(Object.entries(variables).filter(([name]) => !(name in given)));
}

export function appVariables(here: WorldOnHost, appIndex: number, cwd: ByteText): Environment {
  const { settings, world, localSize, session, preloadDir } = here;
  const app = defined(world.apps[appIndex]);
  const { argv } = app;
  const hostCount = countOf(vpidRangesOf(world.layout));
  let nextRank = 0;
  const firstRanks = world.apps.map(({ size }) => (nextRank += size) - size);
  return {
    PWD: cwd,
    ORTE_JOB: settings.marker,
    ORTE_SHM_DIR: session.shmDir,
    ...(preloadDir && { ORTE_PRELOAD_DIR: preloadDir }),
    ORTE_RESTART_COUNT: `${settings.attempt}`,
    OMPI_COMM_WORLD_SIZE: `${world.size}`,
    OMPI_COMM_WORLD_LOCAL_SIZE: `${localSize}`,
    OMPI_WORLD_SIZE: `${world.size}`,
    OMPI_WORLD_LOCAL_SIZE: `${localSize}`,
    OMPI_UNIVERSE_SIZE: `${world.universeSize}`,
    OMPI_NUM_APP_CTX: `${world.apps.length}`,
    OMPI_APP_CTX_NUM_PROCS: world.apps
      .map(({ size }) => size)
      .join(' ')
      .slice(0, INFORMATION_LIMIT),
    OMPI_FIRST_RANKS: firstRanks.join(' ').slice(0, INFORMATION_LIMIT),
    OMPI_COMMAND: defined(argv[0]).slice(defined(argv[0]).lastIndexOf('/') + 1),
    ...(argv.length > 1 && { OMPI_ARGV: argv.slice(1).join(' ').slice(0, INFORMATION_LIMIT) }),
    OMPI_FILE_LOCATION: session.tmpDir,
    OMPI_MCA_initial_wdir: cwd,
    OMPI_MCA_num_procs: `${world.size}`,
    OMPI_MCA_orte_app_num: `${appIndex}`,
    OMPI_MCA_orte_num_nodes: `${hostCount}`,
    MPI_LOCALNRANKS: `${localSize}`,
    ...unlessGiven(torchVariables(here, hostCount), app),
  };
}

function torchVariables({ settings, world, vpid, localSize }: WorldOnHost, hostCount: number): Environment {
  if (!settings.torchMaster) return {};
  // Under torchrun or --torch-env, the caller's are those of the enclosing job.
  const caller = parseEnvironment(settings.environment);
  const chosen = 'TORCHELASTIC_RUN_ID' in caller ? {} : caller;
  return {
    WORLD_SIZE: `${world.size}`,
    LOCAL_WORLD_SIZE: `${localSize}`,
    GROUP_RANK: `${vpidsOf(world.layout).indexOf(vpid)}`,
    GROUP_WORLD_SIZE: `${hostCount}`,
    ROLE_NAME: 'default',
    ROLE_WORLD_SIZE: `${world.size}`,
    MASTER_ADDR: chosen.MASTER_ADDR || settings.torchMaster.address,
    MASTER_PORT: chosen.MASTER_PORT || `${settings.torchMaster.port}`,
    TORCHELASTIC_RUN_ID: settings.marker,
    TORCHELASTIC_RESTART_COUNT: `${settings.attempt}`,
    TORCHELASTIC_MAX_RESTARTS: `${settings.maxRestarts}`,
  };
}

/** `nodeRank` counts the job's earlier worlds on this host too. */
export function rankVariables(
  settings: JobSettings,
  app: App,
  rank: Rank,
  localRank: number,
  nodeRank: number,
): Environment {
  return {
    OMPI_COMM_WORLD_RANK: `${rank}`,
    OMPI_COMM_WORLD_LOCAL_RANK: `${localRank}`,
    OMPI_COMM_WORLD_NODE_RANK: `${nodeRank}`,
    MPI_LOCALRANKID: `${localRank}`,
    ...(settings.torchMaster &&
      unlessGiven({ RANK: `${rank}`, ROLE_RANK: `${rank}`, LOCAL_RANK: `${localRank}` }, app)),
  };
}

/** The cores that a rank is bound to, or else its part of them all, within its part of any quota. */
function coresFor({ facts, localSize }: WorldOnHost, cpus: string | null): number {
  const { topology, cpuQuota = Infinity } = facts;
  const bound = parseRanges(cpus ?? '');
  const cores = bound
    ? topology.filter((core) => core.cpus.some((cpu) => contains(bound, cpu))).length
    : topology.length / localSize;
  return Math.max(1, Math.floor(Math.min(cores, cpuQuota / localSize)));
}

/** What follows from a rank's CPUs and devices. */
export function placementVariables(
  here: WorldOnHost,
  given: Environment,
  cpus: string | null,
  devices?: RankDevices,
): Environment {
  const setsThreads = here.settings.torchMaster && given.OMP_NUM_THREADS === undefined;
  return {
    ...devices?.variables,
    ...(devices?.nic && { ORTE_NIC: devices.nic }),
    ...(setsThreads && { OMP_NUM_THREADS: `${coresFor(here, cpus)}` }),
  };
}
