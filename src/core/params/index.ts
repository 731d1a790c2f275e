// Every MCA parameter that we know, and the other names that Open MPI 4 and 5 have for them.

import { BTL_PARAMS } from './btl.ts';
import { flag, seconds, text, type ParamTable } from './param.ts';
import { PLM_PARAMS } from './plm.ts';
import { RMAPS_PARAMS } from './rmaps.ts';
import { RUNTIME_PARAMS } from './runtime.ts';

/** Those that only the command line's own work reads. */
const MPIRUN_PARAMS = {
  mca_base_param_files: text('', 'Parameter files to read in place of the usual ones; the first wins.'),
  mca_base_env_list: text('', "Variables for the ranks, as -x takes them: 'A;B=2'."),
  mca_base_env_list_delimiter: text(';', 'The character that separates the items of mca_base_env_list.'),
  odls_base_sigkill_timeout: seconds(10, 'As --grace.'),
  orte_tag_output: flag(false, 'As --tag-output.'),
  orte_timestamp_output: flag(false, 'As --timestamp-output.'),
  iof_base_redirect_app_stderr_to_stdout: flag(false, 'As --merge-stderr-to-stdout.'),
  orte_execute_quiet: flag(false, 'As --quiet.'),
  orte_debug: flag(false, 'As -d.'),
  orte_debug_daemons: flag(false, 'As --debug-daemons.'),
  orte_debug_daemons_file: flag(false, 'As --debug-daemons-file.'),
  orte_do_not_launch: flag(false, 'As --dry-run.'),
  rmaps_base_display_map: flag(false, 'As --display-map.'),
  hwloc_base_report_bindings: flag(false, 'As --report-bindings.'),
};

/** mpirun checks and obeys these. */
export const LAUNCHER_PARAMS = { ...RMAPS_PARAMS, ...PLM_PARAMS, ...RUNTIME_PARAMS, ...MPIRUN_PARAMS };
export type ParamName = keyof typeof LAUNCHER_PARAMS;

/** Transports' parameters go to the ranks unchecked, since Open MPI's library gives the names its own values. */
export const PARAM_GROUPS: Readonly<Record<string, ParamTable>> = {
  'Hosts, mapping and binding': RMAPS_PARAMS,
  'Launching daemons': PLM_PARAMS,
  'The running job': RUNTIME_PARAMS,
  'Environment and output': MPIRUN_PARAMS,
  'Transports of TypeScript ranks': BTL_PARAMS,
};

/** With a value, the synonym is a switch that gives the parameter that value. */
export const SYNONYMS = new Map<string, readonly [name: ParamName, value?: string]>([
  ['mca_param_files', ['mca_base_param_files']],
  ['orte_rsh_agent', ['plm_rsh_agent']],
  ['orte_rankfile', ['rmaps_rank_file_path']],
  ['orte_startup_timeout', ['plm_launch_timeout']],
  ['orte_display_alloc', ['rmaps_base_display_map']],
  ['ras_base_display_alloc', ['rmaps_base_display_map']],
  ['rmaps_base_schedule_policy', ['rmaps_base_mapping_policy']],
  ['rmaps_default_mapping_policy', ['rmaps_base_mapping_policy']],
  ['rmaps_default_ranking_policy', ['rmaps_base_ranking_policy']],
  ['rmaps_base_bynode', ['rmaps_base_mapping_policy', 'node']],
  ['rmaps_base_byslot', ['rmaps_base_mapping_policy', 'slot']],
  ['rmaps_base_bycore', ['rmaps_base_mapping_policy', 'core']],
  ['rmaps_base_pernode', ['rmaps_base_n_pernode', '1']],
  ['rmaps_ppr_pernode', ['rmaps_base_n_pernode', '1']],
  ['rmaps_ppr_n_pernode', ['rmaps_base_n_pernode']],
  ['rmaps_ppr_n_persocket', ['rmaps_base_n_persocket']],
  ['rmaps_base_cpus_per_rank', ['rmaps_base_cpus_per_proc']],
  ['hwloc_default_binding_policy', ['hwloc_base_binding_policy']],
  ['hwloc_base_bind_to_core', ['hwloc_base_binding_policy', 'core']],
  ['hwloc_base_bind_to_socket', ['hwloc_base_binding_policy', 'socket']],
  ['hwloc_default_cpu_list', ['hwloc_base_cpu_list']],
  ['hwloc_base_cpu_set', ['hwloc_base_cpu_list']],
  ['hwloc_base_slot_list', ['hwloc_base_cpu_list']],
]);

/** The runtime's frameworks. No MPI library acts on these for us, so we warn of one that we lack. */
export const RUNTIME_NAME =
  /^(orte|plm|ras|rmaps|odls|iof|routed|grpcomm|errmgr|state|hwloc_(base|default))(_|$)/;

/** Runtime parameters that there is no need to obey, and why. `*` is any ending. */
export const NEEDLESS: readonly (readonly [names: string, reason: string])[] = [
  ['oob oob_* routed grpcomm state', 'Daemons talk over the ssh channel, in one kind of tree.'],
  ['orte_keep_fqdn_hostnames orte_retain_aliases', 'A name is never shortened.'],
  ['orte_hetero_nodes', "Each host's own topology is always read."],
  ['orte_leave_session_attached', 'Daemons never detach.'],
  ['plm_rsh_assume_same_shell orte_assume_same_shell', 'Every login shell reads the remote command alike.'],
  [
    'plm_rsh_disable_llspawn plm_rsh_force_rsh',
    'llspawn is never used, and plm rsh always means ssh or the agent.',
  ],
  ['rmaps_base_inherit', 'Spawned ranks take free slots, under the same oversubscription rule.'],
  [
    'orte_app_num orte_num_nodes orte_bound_at_launch orte_precondition_transports orte_ess_* orte_launch ' +
      'orte_hnp_uri orte_local_daemon_uri orte_top_session_dir orte_jobfam_session_dir',
    'A launcher sets these for its ranks, so they are there when a rank runs mpirun.',
  ],
];
