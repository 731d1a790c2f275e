// Parameters for launching daemons.

import { flag, seconds, type ParamValues } from './param.ts';

export const PLM_PARAMS = {
  plm_rsh_no_tree_spawn: flag(false, 'Launch every daemon from mpirun, whatever the radix.'),
  plm_launch_timeout: seconds(30, 'How long one host may stay silent while its daemon is launched.'),
};

export type PlmParams = ParamValues<typeof PLM_PARAMS>;
