// The programs with which PBS, LSF, Grid Engine and Flux start a shell on one host of a job.

import { homedir } from 'node:os';
import { toByteText } from '../../core/byte-text.ts';
import { expandHosts } from '../../core/hostlist.ts';
import { randomHex } from '../../core/random.ts';
import { askProgram, type ChildCommand } from '../child.ts';
import type { Scheduler } from '../choice.ts';
import { LaunchFailure } from '../failure.ts';
import type { LauncherSettings, Variables } from '../settings.ts';

/** A command that has a shell on the host run what comes on the command's stdin. */
type ShellOn = (host: string) => Pick<ChildCommand, 'argv' | 'temporaryFile'>;

export interface TaskLauncher {
  /** What users call the scheduler. */
  readonly title: string;
  readonly program: string;
  /** Whether its stdin and stdout can carry a link. */
  readonly hasStreams: boolean;
  /** Where the scheduler keeps the program, since a job's PATH may be bare. */
  findFolder(settings: LauncherSettings): string | undefined | Promise<string | undefined>;
  prepare(path: string, env: Variables): ShellOn | Promise<ShellOn>;
}

/** Saves its stdin as the new, private file $0, and then becomes the launcher. */
const SAVE_SCRIPT = '(umask 077; set -C; cat >"$0") && exec "$@"';
const RUN_SAVED_SCRIPT = 'o_script=$(cat "$0") && rm -f "$0" && eval "$o_script"';

/** A task of pbs_tmrsh reads /dev/null and writes to the job's files, so its script waits in the shared home. */
const PBS: TaskLauncher = {
  title: 'PBS',
  program: 'pbs_tmrsh',
  hasStreams: false,
  async findFolder({ env, files }) {
    const configuration = await files.readIfRegular(toByteText(env.PBS_CONF_FILE || '/etc/pbs.conf'));
    const root = env.PBS_EXEC || /^PBS_EXEC=(.*\S)/m.exec(configuration.toString())?.[1];
    return root && `${root}/bin`;
  },
  prepare: (path) => (host) => {
    const file = `${homedir()}/.orte-ts-task.${randomHex(8)}`;
    const launch = [path, host, '/bin/sh', '-c', RUN_SAVED_SCRIPT, file];
    return { argv: ['/bin/sh', '-c', SAVE_SCRIPT, file, ...launch], temporaryFile: file };
  },
};

const LSF: TaskLauncher = {
  title: 'LSF',
  program: 'blaunch',
  hasStreams: true,
  findFolder: ({ env }) => env.LSF_BINDIR,
  prepare: (path) => (host) => ({ argv: [path, host, '/bin/sh'] }),
};

const GRID_ENGINE: TaskLauncher = {
  title: 'Grid Engine',
  program: 'qrsh',
  hasStreams: true,
  findFolder: ({ env }) => `${env.SGE_ROOT}/bin/${env.ARC}`,
  prepare: (path) => (host) => ({ argv: [path, '-inherit', '-noshell', host, '/bin/sh'] }),
};

/** Flux names a host by its place in the instance. A dialogue through `flux exec` stalls in its buffers. */
const FLUX: TaskLauncher = {
  title: 'Flux',
  program: 'flux',
  hasStreams: false,
  findFolder: () => undefined,
  async prepare(path, env) {
    const hosts = expandHosts((await askProgram([path, 'getattr', 'hostlist'], env)).trim());
    return (host) => {
      const rank = hosts.indexOf(host);
      if (rank < 0) throw new LaunchFailure('final', 'it is not a host of this Flux instance');
      return { argv: [path, 'exec', `--rank=${rank}`, '--dir=/', '/bin/sh'] };
    };
  },
};

export const TASK_LAUNCHERS: Record<Exclude<Scheduler, 'slurm'>, TaskLauncher> = {
  flux: FLUX,
  tm: PBS,
  lsf: LSF,
  sge: GRID_ENGINE,
};
