// Parameters for launching daemons.

import { flag, integer, seconds, text, type Param, type ParamValues } from './param.ts';

const METHODS = ['auto', 'rsh', 'slurm', 'isolated'] as const;
/** As Open MPI 5 and Hydra spell them, and as scripts rule srun out. */
const SYNONYMS = new Map([
  ['ssh', 'rsh'],
  ['^slurm', 'rsh'],
  ['fork', 'isolated'],
]);

const method: Param<(typeof METHODS)[number]> = {
  default: 'auto',
  help: 'How daemons start: rsh (ssh or the agent), slurm (srun), isolated (none), or auto (srun in a Slurm job).',
  expected: 'auto, rsh, slurm or isolated',
  parse: (value) => METHODS.find((name) => name === (SYNONYMS.get(value) ?? value)),
};

export const PLM_PARAMS = {
  plm: method,
  plm_rsh_agent: text('', 'A program to run in place of the built-in ssh client, as AGENT HOST COMMAND.'),
  plm_rsh_args: text('', "Options for ssh or the agent, such as '-p 2222 -i KEY'."),
  plm_rsh_no_tree_spawn: flag(false, 'Launch every daemon from mpirun, whatever the radix.'),
  plm_rsh_num_concurrent: integer(128, 'The most launches that one process has under way at a time.', 1),
  plm_slurm_args: text('', 'More options for the srun that starts the daemons.'),
  plm_slurm_shared_step: flag(
    true,
    'Start all daemons in one step, and have them call mpirun; 0 gives each its own srun.',
  ),
  plm_node_path: text('', 'The Node.js that runs daemons on other hosts, in place of searching for one.'),
  plm_launch_timeout: integer(30, 'How many seconds a host may stay silent while its daemon is launched.', 1),
  plm_wait_for_hosts: seconds(0, 'How long to keep trying hosts that do not resolve or answer yet.'),
};

export type PlmParams = ParamValues<typeof PLM_PARAMS>;
