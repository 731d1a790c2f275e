// The variables that Hydra's and Intel MPI's launchers read. docs/options.md is made from these tables.

import type { Environment } from '../../core/byte-text.ts';
import type { ParamName } from '../../core/params/index.ts';
import type { Reading } from './reading.ts';

/** Each is the default for a parameter. */
export const PARAM_VARIABLES: readonly (readonly [names: string, param: ParamName])[] = [
  ['HYDRA_LAUNCHER HYDRA_BOOTSTRAP I_MPI_HYDRA_BOOTSTRAP', 'plm'],
  ['HYDRA_LAUNCHER_EXEC HYDRA_BOOTSTRAP_EXEC I_MPI_HYDRA_BOOTSTRAP_EXEC', 'plm_rsh_agent'],
  ['HYDRA_LAUNCH_EXTRA_ARGS HYDRA_LAUNCHER_EXTRA_ARGS I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS', 'plm_rsh_args'],
  ['HYDRA_RMK I_MPI_HYDRA_RMK', 'ras'],
  ['HYDRA_BINDING', 'hwloc_base_binding_policy'],
  ['HYDRA_MAPPING', 'rmaps_base_mapping_policy'],
  ['I_MPI_HYDRA_BRANCH_COUNT', 'routed_radix'],
  ['I_MPI_JOB_STARTUP_TIMEOUT', 'plm_launch_timeout'],
];

/** Each is the default for an option. One that takes no value is given unless the variable is 0 or off. */
export const OPTION_VARIABLES: readonly (readonly [names: string, flag: string])[] = [
  ['HYDRA_IFACE I_MPI_HYDRA_IFACE', '-iface'],
  ['HYDRA_DEBUG I_MPI_HYDRA_DEBUG', '-v'],
  ['HYDRA_TOPO_DEBUG', '--report-bindings'],
  ['I_MPI_JOB_TIMEOUT I_MPI_MPIEXEC_TIMEOUT', '--timeout'],
  ['I_MPI_GTOOL', '-gtool'],
];

/** These are read where their work is done. */
export const OTHER_VARIABLES: readonly (readonly [names: string, help: string])[] = [
  ['MPIEXEC_TIMEOUT', 'The default for --timeout.'],
  ['HYDRA_HOST_FILE I_MPI_HYDRA_HOST_FILE', 'The default for -f.'],
  ['I_MPI_HYDRA_HOSTS_GROUP', 'The default for -hosts.'],
  ['I_MPI_PERHOST', 'The default for -ppn: a number, all or allcores.'],
  ['I_MPI_JOB_RESPECT_PROCESS_PLACEMENT', "Unless it is off, a scheduler's counts beat I_MPI_PERHOST."],
  ['I_MPI_PIN', 'If it is off, ranks are not bound.'],
  [
    'I_MPI_PIN_DOMAIN',
    'What each rank is bound to: core, socket, numa, node, cache1 to cache3, a number of CPUs, omp, auto or [masks].',
  ],
  ['I_MPI_PIN_ORDER', 'The order of the domains: bunch, compact, range, scatter or spread.'],
  ['I_MPI_PIN_CELL', 'With core, only the first hardware thread of each core is used.'],
  [
    'I_MPI_PIN_PROCESSOR_LIST I_MPI_PIN_PROCS',
    'One CPU for each rank: a list, or all, allcores or allsocks with :map=ORDER.',
  ],
  ['I_MPI_PIN_PROCESSOR_EXCLUDE_LIST', 'CPUs that no rank gets.'],
  ['I_MPI_PMI_LIBRARY I_MPI_PMI', "Not passed to the ranks, which must use our PMI and not Slurm's."],
  [
    'HYDRA_TOPOLIB I_MPI_HYDRA_TOPOLIB HYDRA_DEMUX HYDRA_HOSTNAME_PROPAGATION HYDRA_PROXY_RETRY_COUNT ' +
      'HYDRA_LAUNCHER_AUTOFORK I_MPI_HYDRA_BOOTSTRAP_AUTOFORK HYDRA_LAUNCHER_SSH_ENABLE_WARNINGS HYDRA_USE_LOCALHOST ' +
      'I_MPI_HYDRA_PMI_CONNECT I_MPI_PIN_MODE I_MPI_PMI_VALUE_LENGTH_MAX',
    'They tune the inside of the other launcher, and there is nothing to do.',
  ],
];

/** Each earns a warning, with this advice. */
export const IGNORED_VARIABLES: readonly (readonly [names: string, advice: string])[] = [
  [
    'HYDRA_CONFIG_FILE',
    'put its options on the command line, or its parameters in ~/.openmpi/mca-params.conf',
  ],
  ['HYDRA_ENV I_MPI_HYDRA_ENV', "ranks get the caller's environment; -genvnone withholds it"],
  ['HYDRA_MEMBIND I_MPI_BIND_NUMA I_MPI_BIND_ORDER I_MPI_HBW_POLICY', 'run the program under numactl'],
  ['HYDRA_LAUNCHER_SSH_LIMIT HYDRA_LAUNCHER_SSH_LIMIT_TIME', 'use --mca plm_rsh_num_concurrent N'],
  [
    'HYDRA_NAMESERVER I_MPI_HYDRA_NAMESERVER',
    'jobs on one DVM share published names; run orte-dvm start and then mpirun --dvm',
  ],
  ['I_MPI_PIN_RESPECT_CPUSET', 'ranks always keep to the CPUs that their daemon is allowed'],
  [
    'I_MPI_PIN_RESPECT_HCA I_MPI_OFFLOAD_PIN',
    'to place ranks near their devices, use --gpus-per-rank, -bind-to gpu or -bind-to ib',
  ],
  ['I_MPI_JOB_TIMEOUT_SIGNAL I_MPI_JOB_ABORT_SIGNAL', 'ranks get SIGTERM, and SIGKILL after --grace'],
  ['I_MPI_JOB_SIGNAL_PROPAGATION', 'INT, TERM, HUP, USR1, USR2, TSTP and CONT always reach the ranks'],
  ['I_MPI_FAULT_CONTINUE I_MPI_FAULT_NODE_CONTINUE', 'use -disable-auto-cleanup or --max-restarts'],
  ['I_MPI_JOB_TRACE_LIBS I_MPI_JOB_CHECK_LIBS', 'use -genv LD_PRELOAD LIBRARY'],
];

/** The rows of a table for the variables that are set, and whose launcher counts under this reading. */
export function variablesIn<Effect>(
  table: readonly (readonly [names: string, effect: Effect])[],
  environment: Environment,
  reading: Reading,
): { name: string; value: Environment[string]; effect: Effect }[] {
  return table.flatMap(([names, effect]) =>
    names.split(' ').flatMap((name) => {
      const value = environment[name];
      return value && reading.heeds(name.startsWith('I_MPI') ? 'intel' : 'hydra')
        ? { name, value, effect }
        : [];
    }),
  );
}
