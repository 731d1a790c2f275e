// Parameters of hosts, mapping and binding. Most are what an option of mpirun sets.

import { MAX_RANKS_PER_HOST } from '../limits.ts';
import { flag, integer, text, type Param } from './param.ts';

const count = (help: string): Param<number> => integer(0, help, 1, MAX_RANKS_PER_HOST);

export const RMAPS_PARAMS = {
  ras: text(
    '',
    'The schedulers to take hosts from (slurm, flux, tm, lsf, gridengine); ^a,b means all but those.',
  ),
  orte_default_hostfile: text('', 'The hostfile for a job that names no host and has no allocation.'),
  orte_default_dash_host: text('', 'Like -H, for a job that names no host and has no allocation.'),
  orte_set_default_slots: text(
    '',
    'The slots of a host with no count: a number, cores, hwthreads, sockets or numas.',
  ),
  rmaps: text('', 'seq gives each line of the hostfile one rank.'),
  rmaps_base_mapping_policy: text('', 'As --map-by.'),
  rmaps_base_ranking_policy: text('', 'As --rank-by.'),
  rmaps_base_n_pernode: count('As -N.'),
  rmaps_base_n_persocket: count('As --npersocket.'),
  rmaps_base_cpus_per_proc: count('As --cpus-per-proc.'),
  rmaps_base_oversubscribe: flag(false, 'As --oversubscribe.'),
  rmaps_base_no_oversubscribe: flag(false, 'As --nooversubscribe.'),
  rmaps_base_no_schedule_local: flag(false, 'As --nolocal.'),
  rmaps_rank_file_path: text('', 'As --rankfile.'),
  rmaps_rank_file_physical: flag(false, "A rankfile's slots are the kernel's CPU numbers."),
  hwloc_base_binding_policy: text('', 'As --bind-to.'),
  hwloc_base_cpu_list: text('', 'As --cpu-set.'),
  hwloc_base_use_hwthreads_as_cpus: flag(false, 'As --use-hwthread-cpus.'),
};
