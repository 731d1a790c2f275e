// Which way daemons start. It is apart from the launcher so that asking loads nothing.

import type { PlmParams } from '../core/params/plm.ts';
import type { Variables } from './settings.ts';

/** By Open MPI's name for each scheduler's launcher, the variables that show a job of that scheduler. */
const JOB_VARIABLES = {
  slurm: [['SLURM_JOB_ID'], ['SLURM_JOBID']],
  // Flux often runs inside another scheduler's job, and unsets only Slurm's variables.
  flux: [['FLUX_URI']],
  tm: [['PBS_ENVIRONMENT', 'PBS_JOBID', 'PBS_NODEFILE']],
  lsf: [['LSB_JOBID']],
  sge: [['SGE_ROOT', 'PE_HOSTFILE', 'JOB_ID']],
};

export type Scheduler = keyof typeof JOB_VARIABLES;

export function isInJobOf(scheduler: Scheduler, env: Variables): boolean {
  return JOB_VARIABLES[scheduler].some((names) => names.every((name) => env[name]));
}

/** Undefined for ssh or an agent. An agent that the user named wins over a job that we merely find ourselves in. */
export function chooseScheduler(params: PlmParams, env: Variables): Scheduler | undefined {
  const { plm } = params;
  if (plm === 'rsh' || plm === 'isolated') return undefined;
  if (plm !== 'auto') return plm;
  if (params.plm_rsh_agent !== '') return undefined;
  const found = (Object.keys(JOB_VARIABLES) as Scheduler[]).find((scheduler) => isInJobOf(scheduler, env));
  return found === 'sge' && params.plm_rsh_disable_qrsh ? undefined : found;
}

/** When a task ends, a scheduler kills the launchers in it, and their tasks may never learn of that. */
export function usesTree(params: PlmParams, env: Variables): boolean {
  return !params.plm_rsh_no_tree_spawn && chooseScheduler(params, env) === undefined;
}

export const SSH_ADVICE = 'to launch with ssh instead, add --mca plm rsh, and leave out any -launcher';
