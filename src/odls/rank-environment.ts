// The variables that tell a rank who it is: Open MPI's, Hydra's and, on request, torchrun's.

import { parseEnvironment, toByteText, type Environment } from '../core/byte-text.ts';
import type { Rank, Vpid } from '../core/ids.ts';
import type { JobSettings } from '../core/job-settings.ts';
import { vpidRangesOf, vpidsOf } from '../core/layout.ts';
import { countOf } from '../core/ranges.ts';
import type { App, World } from '../core/world.ts';
import type { Session } from './site.ts';

/** The kernel refuses a variable of 128 KiB, and these only inform. */
const INFORMATION_LIMIT = 16 * 1024;

export interface WorldOnHost {
  readonly settings: JobSettings;
  readonly world: World;
  readonly vpid: Vpid;
  readonly localSize: number;
  readonly session: Session;
}

/** What the user chose for this app: the host's login, then the caller's variables, then -x and --prefix. */
export function givenEnvironment(login: Environment, settings: JobSettings, app: App): Environment {
  const given = { ...login, ...parseEnvironment([...settings.environment, ...app.env]) };
  if (settings.prefix === undefined) return given;
  for (const [name, folder] of [
    ['PATH', 'bin'],
    ['LD_LIBRARY_PATH', 'lib'],
  ] as const) {
    given[name] = [`${settings.prefix}/${folder}`, given[name]].filter(Boolean).join(':');
  }
  return given;
}

export function appVariables(here: WorldOnHost, appIndex: number): Environment {
  const { settings, world, localSize, session } = here;
  const { argv, cwd } = world.apps[appIndex]!;
  const hostCount = countOf(vpidRangesOf(world.layout));
  let nextRank = 0;
  const firstRanks = world.apps.map(({ size }) => (nextRank += size) - size);
  return {
    PWD: cwd,
    ORTE_JOB: settings.marker,
    ORTE_SHM_DIR: toByteText(session.shmDir),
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
    OMPI_COMMAND: argv[0]!.slice(argv[0]!.lastIndexOf('/') + 1),
    ...(argv.length > 1 && { OMPI_ARGV: argv.slice(1).join(' ').slice(0, INFORMATION_LIMIT) }),
    OMPI_FILE_LOCATION: toByteText(session.tmpDir),
    OMPI_MCA_initial_wdir: cwd,
    OMPI_MCA_num_procs: `${world.size}`,
    OMPI_MCA_orte_app_num: `${appIndex}`,
    OMPI_MCA_orte_num_nodes: `${hostCount}`,
    MPI_LOCALNRANKS: `${localSize}`,
    ...torchVariables(here, hostCount),
  };
}

function torchVariables({ settings, world, vpid, localSize }: WorldOnHost, hostCount: number): Environment {
  if (!settings.torchMaster) return {};
  return {
    WORLD_SIZE: `${world.size}`,
    LOCAL_WORLD_SIZE: `${localSize}`,
    GROUP_RANK: `${vpidsOf(world.layout).indexOf(vpid)}`,
    GROUP_WORLD_SIZE: `${hostCount}`,
    ROLE_NAME: 'default',
    ROLE_WORLD_SIZE: `${world.size}`,
    MASTER_ADDR: settings.torchMaster.address,
    MASTER_PORT: `${settings.torchMaster.port}`,
    TORCHELASTIC_RUN_ID: settings.marker,
    TORCHELASTIC_RESTART_COUNT: `${settings.attempt}`,
    TORCHELASTIC_MAX_RESTARTS: `${settings.maxRestarts}`,
  };
}

/** `nodeRank` counts the job's earlier worlds on this host too. */
export function rankVariables(
  settings: JobSettings,
  rank: Rank,
  localRank: number,
  nodeRank: number,
): Environment {
  return {
    OMPI_COMM_WORLD_RANK: `${rank}`,
    OMPI_COMM_WORLD_LOCAL_RANK: `${localRank}`,
    OMPI_COMM_WORLD_NODE_RANK: `${nodeRank}`,
    MPI_LOCALRANKID: `${localRank}`,
    ...(settings.torchMaster && { RANK: `${rank}`, ROLE_RANK: `${rank}`, LOCAL_RANK: `${localRank}` }),
  };
}
