// Whether daemons launch daemons. It is apart from the launcher so that asking loads nothing.

import type { PlmParams } from '../core/params/plm.ts';
import type { Variables } from './settings.ts';

/** An agent that the user named wins over a Slurm job that we merely find ourselves in. */
export function usesSrun(params: PlmParams, env: Variables): boolean {
  if (params.plm !== 'auto') return params.plm === 'slurm';
  return params.plm_rsh_agent === '' && Boolean(env.SLURM_JOB_ID ?? env.SLURM_JOBID);
}

/** When a step ends, Slurm kills any srun in it, and the step of a killed srun never learns of that. */
export function usesTree(params: PlmParams, env: Variables): boolean {
  return !params.plm_rsh_no_tree_spawn && !usesSrun(params, env);
}
