// Parameters of the tree, the error policy and tracing.

import { FRAMEWORKS } from '../trace.ts';
import { flag, integer, seconds, type Param, type ParamValues } from './param.ts';

const verbosity = Object.fromEntries(
  FRAMEWORKS.map((name) => [
    `${name}_base_verbose`,
    integer(0, `Trace ${name}: 1 decisions, 5 steps, 10 all.`),
  ]),
) as Record<`${(typeof FRAMEWORKS)[number]}_base_verbose`, Param<number>>;

export const RUNTIME_PARAMS = {
  routed_radix: integer(
    0,
    'The most daemons that mpirun, or one daemon, launches and talks to. By default, mpirun launches up to 64, and more are spread evenly over a tree.',
    1,
  ),
  routed_dead_after: seconds(30, 'How long a host may leave TCP unacknowledged before it counts as lost.'),
  orte_abort_on_non_zero_status: flag(true, 'End the job when a rank exits non-zero. It fails either way.'),
  errmgr_base_auto_cleanup: flag(
    true,
    'End the job when a rank exits non-zero, is killed or does not finalize.',
  ),
  errmgr_base_back_off: seconds(
    1,
    'The pause before a restart, once a job has failed at once twice in a row. It then doubles, up to a minute.',
  ),
  orte_allowed_exit_without_sync: flag(false, 'Let a rank exit 0 without having finalized.'),
  orte_base_help_aggregate: flag(
    true,
    'Show a message of Open MPI that many ranks repeat once, and name the ranks.',
  ),
  odls_base_linger_timeout: seconds(600, 'As --linger.'),
  odls_spare_probing: flag(true, 'Spare MPI libraries the search for fabrics and GPUs that no host has.'),
  ...verbosity,
};

export type RuntimeParams = ParamValues<typeof RUNTIME_PARAMS>;
