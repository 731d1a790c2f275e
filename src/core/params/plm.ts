// Parameters for launching daemons.

import { flag, integer, seconds, text, type Param, type ParamValues } from './param.ts';

const METHODS = ['auto', 'rsh', 'slurm'] as const;

const method: Param<(typeof METHODS)[number]> = {
  default: 'auto',
  help: 'How daemons are started: rsh (ssh or the agent), slurm (srun), or auto (srun inside a Slurm job).',
  expected: 'auto, rsh or slurm',
  // Open MPI 5 calls rsh "ssh", and scripts for either rule srun out with "^slurm".
  parse: (value) => (/^(ssh|\^slurm)$/.test(value) ? 'rsh' : METHODS.find((name) => name === value)),
};

export const PLM_PARAMS = {
  plm: method,
  plm_rsh_agent: text('', 'A program to run in place of the built-in ssh client, as AGENT HOST COMMAND.'),
  plm_rsh_args: text('', "Options for ssh or the agent, such as '-p 2222 -i KEY'."),
  plm_rsh_no_tree_spawn: flag(false, 'Launch every daemon from mpirun, whatever the radix.'),
  plm_rsh_num_concurrent: integer(128, 'The most launches that one process has under way at a time.', 1),
  plm_slurm_args: text('', 'More options for the srun that starts each daemon.'),
  plm_node_path: text('', 'The Node.js that runs daemons on other hosts, in place of searching for one.'),
  plm_launch_timeout: integer(30, 'How many seconds a host may stay silent while its daemon is launched.', 1),
  plm_wait_for_hosts: seconds(0, 'How long to keep trying hosts that do not resolve or answer yet.'),
};

export type PlmParams = ParamValues<typeof PLM_PARAMS>;
