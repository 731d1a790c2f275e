// Which of Slurm's variables say what, for a daemon that Slurm started and for its ranks.

import type { Environment } from './byte-text.ts';
import { expandHosts } from './hostlist.ts';

/** Set in the step that runs our daemons. */
export const DAEMONS_STEP = 'ORTE_SLURM_STEP';

/** What the daemons' step says of the node, or of how to reach the job. The rest describes only that step. */
const HOLDS_FOR_RANKS = /^SLURM_(\w+_ON_NODE|TOPOLOGY_\w+|JOB_?ID|CONF(_SERVER)?|CLUSTER_NAME)$/;

/** A login's variables, less those that describe the step of our daemons. */
export function withoutDaemonsStep(login: Environment): Environment {
  if (!login[DAEMONS_STEP]) return login;
  const isStepsOwn = (name: string): boolean =>
    name === DAEMONS_STEP || (/^(SLURM|SRUN)_/.test(name) && !HOLDS_FOR_RANKS.test(name));
  return Object.fromEntries(Object.entries(login).filter(([name]) => !isStepsOwn(name)));
}

/** Inside a step that srun started. The batch step and salloc's interactive step have numbers near 2^32, or none. */
export function isInNumberedStep({ SLURM_STEP_ID = '' }: Environment): boolean {
  return /^\d{1,9}$/.test(SLURM_STEP_ID);
}

/** SLURM_NODEID for a rank with these variables: its node's place in the caller's step or job. */
export function nodeIdOf(env: Environment): string | undefined {
  const nodes = isInNumberedStep(env) ? env.SLURM_STEP_NODELIST : env.SLURM_JOB_NODELIST;
  if (!nodes || !env.SLURMD_NODENAME) return undefined;
  const index = expandHosts(nodes).indexOf(env.SLURMD_NODENAME);
  return index < 0 ? undefined : `${index}`;
}
