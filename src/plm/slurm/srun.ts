// How to run srun for a step of daemons, whatever the job asked of its own steps.

import { underCallersLimits } from '../../core/front.ts';
import { DAEMONS_STEP } from '../../core/slurm-variables.ts';
import { environmentFor, findProgram, type ChildCommand } from '../child.ts';
import { isInJobOf, SSH_ADVICE } from '../choice.ts';
import { LaunchFailure } from '../failure.ts';
import { UNWIND_SECONDS } from '../remote-shell.ts';
import type { LauncherSettings, Variables } from '../settings.ts';
import { splitWords } from '../words.ts';
import { findGpuRequest } from './gpus.ts';

export interface Srun {
  /** The command for a step with one task on each of `nodes`. `rest` is more options, and then the task. */
  command(nodes: readonly string[], rest: readonly string[]): ChildCommand;
  readonly needsStepForEachNode: boolean;
}

const STEP_OPTIONS = ['--job-name=orted', '--cpu-bind=none', '--mpi=none', '--export=ALL'];

/** What srun needs to find the job. It would take most other SLURM_ variables as options for our step. */
const FINDS_THE_JOB = /^SLURM_(JOB_?ID|CONF(_SERVER)?|CLUSTER_NAME|WORKING_CLUSTER|JWT|SACK_SOCKET)$/;
/** The step inherits srun's environment, and these describe this host's login. */
const NOT_FOR_THE_STEP = /^(SLURM_|SRUN_|SSH_|PMIX?_|HOSTNAME$|DISPLAY$|XDG_(RUNTIME_DIR|SESSION_))/;

function srunEnvironment(env: Variables): Variables {
  const kept = Object.entries(env).filter(
    ([name]) => FINDS_THE_JOB.test(name) || !NOT_FOR_THE_STEP.test(name),
  );
  // The step shares the node with other steps. As a variable, an older Slurm ignores this.
  return { ...Object.fromEntries(kept), SLURM_OVERLAP: '1', [DAEMONS_STEP]: '1' };
}

export async function findSrun(settings: LauncherSettings): Promise<Srun> {
  const diagnose = (reason: string): LaunchFailure => new LaunchFailure('final', reason, SSH_ADVICE);
  if (!isInJobOf('slurm', settings.env)) throw diagnose('plm is slurm, but this is not a Slurm job');
  const path = await findProgram('srun', settings);
  if (!path) throw diagnose('plm is slurm, but srun is not on PATH');
  const options = [...STEP_OPTIONS, ...splitWords(settings.params.plm_slurm_args, 'plm_slurm_args')];
  const slurmEnv = environmentFor(path, srunEnvironment(settings.env));
  const gpus = await findGpuRequest(path, settings.env, slurmEnv);
  const env = { ...slurmEnv, ...gpus.env };
  const command: Srun['command'] = (nodes, rest) => {
    const where = [`--nodes=${nodes.length}`, `--ntasks=${nodes.length}`, `--nodelist=${nodes.join()}`];
    // srun passes its limits on to the step.
    const argv = underCallersLimits(settings.payloadDir, [
      path,
      ...gpus.optionsFor(nodes),
      ...options,
      ...where,
      ...rest,
    ]);
    return { name: 'srun', argv, env, diagnose, unwindSeconds: UNWIND_SECONDS, farHost: 'unseen' };
  };
  // Slurm drops --no-kill for an external launcher's step, so one failed node would end the daemons on all.
  const isExternal =
    'SLURM_EXTERNAL_LAUNCHER' in env || options.some((word) => word.startsWith('--external'));
  return {
    command,
    needsStepForEachNode: gpus.needsStepForEachNode || (isExternal && settings.outlivesHosts),
  };
}
