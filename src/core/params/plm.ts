// Parameters for launching daemons.

import { flag, integer, seconds, text, type Param, type ParamValues } from './param.ts';

const METHODS = ['auto', 'rsh', 'slurm', 'tm', 'lsf', 'sge', 'flux', 'isolated'] as const;
/** As Open MPI 5, Hydra and Intel MPI spell them. */
const SYNONYMS = new Map([
  ['ssh', 'rsh'],
  ['srun', 'slurm'],
  ['blaunch', 'lsf'],
  ['qrsh', 'sge'],
  ['pbs', 'tm'],
  ['pbsdsh', 'tm'],
  ['gridengine', 'sge'],
  ['fork', 'isolated'],
]);
/** Scripts rule their scheduler's launcher out with `^slurm` or `^tm,lsf`. */
const RULES_OUT_A_SCHEDULER = /^\^((slurm|tm|lsf)(,|$))+$/;

const method: Param<(typeof METHODS)[number]> = {
  default: 'auto',
  help: "How daemons start: rsh (ssh or the agent), slurm (srun), tm (pbs_tmrsh), lsf (blaunch), sge (qrsh), flux (flux exec), isolated (none), or auto (the job's scheduler, or else rsh).",
  expected: 'auto, rsh, slurm, tm, lsf, sge, flux or isolated',
  parse(value) {
    const chosen = RULES_OUT_A_SCHEDULER.test(value) ? 'rsh' : (SYNONYMS.get(value) ?? value);
    return METHODS.find((name) => name === chosen);
  },
};

export const PLM_PARAMS = {
  plm: method,
  plm_rsh_agent: text('', 'A program to run in place of the built-in ssh client, as AGENT HOST COMMAND.'),
  plm_rsh_args: text('', "Options for ssh or the agent, such as '-p 2222 -i KEY'."),
  plm_rsh_disable_qrsh: flag(false, 'Use ssh inside a Grid Engine job.'),
  plm_rsh_no_tree_spawn: flag(false, 'Launch every daemon from mpirun, whatever the radix.'),
  plm_rsh_num_concurrent: integer(128, 'The most launches that one process has under way at a time.', 1),
  plm_slurm_args: text('', 'More options for the srun that starts the daemons.'),
  plm_slurm_shared_step: flag(
    true,
    'Start all daemons in one step, and have them call mpirun; 0 gives each its own srun, and links it through that.',
  ),
  plm_node_path: text('', 'The Node.js that runs daemons on other hosts, in place of searching for one.'),
  plm_launch_timeout: seconds(30, 'How long a host may stay silent while its daemon is launched.', 1),
  plm_skip_dead_hosts: flag(false, 'As --skip-dead-hosts.'),
  plm_wait_for_hosts: seconds(0, 'As --wait-for-hosts.'),
};

export type PlmParams = ParamValues<typeof PLM_PARAMS>;
