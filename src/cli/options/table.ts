// Every option of mpirun, declared once. The parser, --help, the man page and docs/options.md read this.

import type { ParamName } from '../../core/params/index.ts';

export interface OptionSpec {
  /** Its spellings, each of which takes one dash or two. The first, less its dashes, is its name. */
  readonly flags: string;
  /** A word for each value that follows. `KEY VALUE` may also come as the one word `KEY=VALUE`. */
  readonly takes?: string;
  /** The MCA parameter that it sets, and for an option with no value of its own, to what (default 1). */
  readonly sets?: readonly [name: ParamName, value?: string];
  readonly help: string;
}

function option<const Flags extends string>(
  flags: Flags,
  takes: string,
  help: string,
  ...sets: [] | [name: ParamName, value?: string]
): OptionSpec & { flags: Flags } {
  return {
    flags,
    help,
    takes: takes || undefined,
    sets: sets.length > 0 ? (sets as [ParamName]) : undefined,
  };
}

// prettier-ignore
export const OPTION_GROUPS = {
  'Ranks and hosts': [
    option('-np -n -c', 'N', 'Run N ranks. The default, or 0, is one in each slot.'),
    option('--host -H', 'LIST', 'Run on these hosts: a,b:4,user@c,node[01-16]. Beside a hostfile or in an allocation, it chooses among those hosts.'),
    option('--hostfile --machinefile', 'FILE', 'Take hosts and slots from FILE.'),
    option('--default-hostfile', 'FILE', 'The hostfile to use when nothing else names a host.', 'orte_default_hostfile'),
    option('--npernode -N', 'N', 'Run N ranks on each host.', 'rmaps_base_n_pernode'),
    option('--pernode', '', 'Run one rank on each host.', 'rmaps_base_n_pernode'),
    option('--npersocket', 'N', 'Run N ranks on each package, bound to it.', 'rmaps_base_n_persocket'),
    option('--nolocal', '', 'Run no rank on this host.', 'rmaps_base_no_schedule_local'),
    option('--oversubscribe', '', 'Allow more ranks than stated slots, up to max_slots, and more than bound CPUs.', 'rmaps_base_oversubscribe'),
    option('--nooversubscribe', '', 'Refuse more ranks than slots, even where no count was stated.', 'rmaps_base_no_oversubscribe'),
    option('--app -configfile', 'FILE', 'Take the parts of the command from FILE, one on each line.'),
    option('--wait-for-hosts', 'SECONDS', 'Keep trying hosts that do not resolve or answer yet.', 'plm_wait_for_hosts'),
    option('--skip-dead-hosts', '', 'Go on without the hosts on which no daemon can be started, if the job still fits.', 'plm_skip_dead_hosts'),
  ],
  'Mapping and binding': [
    option('--map-by', 'POLICY', 'slot, node, hwthread, core, l3cache, numa, socket (package), seq or ppr:N:object, then any of :PE=n, :SPAN, :OVERSUBSCRIBE, :NOOVERSUBSCRIBE, :NOLOCAL, :HWTCPUS and :PE-LIST=cpus.', 'rmaps_base_mapping_policy'),
    option('--rank-by', 'POLICY', 'Number the ranks round slot, node, hwthread, core, l3cache, numa or socket, with :SPAN across hosts too; or fill, or span.', 'rmaps_base_ranking_policy'),
    option('--bind-to', 'POLICY', "none, hwthread, core, l3cache, numa, socket or cpu-list[:ordered], with :overload-allowed to share CPUs. By default a host's ranks get equal shares of its cores.", 'hwloc_base_binding_policy'),
    option('--use-hwthread-cpus', '', 'Count hardware threads as CPUs and slots, rather than cores.', 'hwloc_base_use_hwthreads_as_cpus'),
    option('--cpu-set --cpu-list', 'LIST', 'Keep ranks to these logical CPUs of each host: 0-3,8.', 'hwloc_base_cpu_list'),
    option('--cpus-per-proc --cpus-per-rank', 'N', 'Bind each rank to N CPUs, as :PE=N does.', 'rmaps_base_cpus_per_proc'),
    option('--rankfile -rf', 'FILE', 'Give each rank its host and CPUs, in lines like "rank 0=node1 slot=0-3".', 'rmaps_rank_file_path'),
    option('--bynode', '', 'As --map-by node.', 'rmaps_base_mapping_policy', 'node'),
    option('--byslot', '', 'As --map-by slot.', 'rmaps_base_mapping_policy', 'slot'),
    option('--bycore', '', 'As --map-by core.', 'rmaps_base_mapping_policy', 'core'),
    option('--bind-to-core', '', 'As --bind-to core.', 'hwloc_base_binding_policy', 'core'),
    option('--bind-to-socket', '', 'As --bind-to socket.', 'hwloc_base_binding_policy', 'socket'),
    option('--display-map --display-allocation --display-devel-map', '', "Draw each host's slots and ranks on stdout before the launch.", 'rmaps_base_display_map'),
    option('--report-bindings', '', "Draw each rank's CPUs on stderr.", 'hwloc_base_report_bindings'),
    option('--display', 'LIST', 'Any of map and allocation, as --display-map, and bind, as --report-bindings.'),
    option('--dry-run --do-not-launch', '', 'Show the map, and start no rank.', 'orte_do_not_launch'),
    option('--topology', 'SHAPE', "With --dry-run, contact no host and assume this shape for all: 'package:2 core:4 pu:2'."),
  ],
  'Environment': [
    option('-x', 'NAME[=VALUE]', "Set a variable for this and later parts, or pass on one that is not passed by default. 'UCX_*' passes all that match."),
    option('--wdir -wd', 'DIR', 'Start the ranks in DIR.'),
    option('--path', 'DIRS', 'Look for the program in DIRS before PATH.'),
    option('--preload-binary -s', '', 'Send the program to every host, and start the ranks beside it. That directory is removed afterwards.'),
    option('--preload-files', 'LIST', 'The same for these files and directories: a.dat,mesh.'),
    option('--prefix', 'DIR', "Put DIR/bin and DIR/lib in front of the ranks' PATH and LD_LIBRARY_PATH."),
    option('--mca --gmca --prtemca --omca', 'KEY VALUE', 'Set an MCA parameter. One that is not ours reaches the ranks as OMPI_MCA_KEY.'),
    option('--pmixmca --gpmixmca', 'KEY VALUE', 'Set PMIX_MCA_KEY for the ranks.'),
    option('--tune -am', 'FILES', 'Read KEY=VALUE lines, and lines of --mca and -x options, from these files.'),
    option('--torch-env', '', 'Set RANK, WORLD_SIZE, MASTER_ADDR and the other variables that torchrun sets.'),
  ],
  'Input and output': [
    option('--stdin', 'RANK', 'Send stdin to this rank, to all or to none. The default is 0.'),
    option('--tag-output', '', 'Start each line with [job,rank]<stream>:.', 'orte_tag_output'),
    option('--timestamp-output', '', 'Start each line with the time.', 'orte_timestamp_output'),
    option('--merge-stderr-to-stdout', '', "Send the ranks' stderr to stdout.", 'iof_base_redirect_app_stderr_to_stdout'),
    option('--output-filename', 'DIR', 'Write to DIR/1/rank.N/stdout and stderr too. DIR:nocopy writes only there, and DIR:nojobid drops the 1.'),
    option('--output-ranks', 'LIST', 'Print the output of only these ranks: 0-3,8. Files still get all of it.'),
    option('--json', '', 'Print each line of output, or the map of --dry-run, as JSON on stdout.'),
    option('--no-pty', '', "Make the ranks' stdout a pipe rather than a terminal, which is faster for bulk data."),
    option('--output', 'LIST', 'Any of tag, rank, timestamp, merge, json, raw, dir=DIR and file=PREFIX, with :nocopy.'),
    option('--quiet -q', '', 'Print no warnings or notes.', 'orte_execute_quiet'),
  ],
  'The life of the job': [
    option('--timeout', 'SECONDS', 'End the job after this long, say where it was stuck, and exit 110. The default is MPIEXEC_TIMEOUT.'),
    option('--get-stack-traces', '', "Add the ranks' stacks to that report, through gdb."),
    option('--grace', 'SECONDS', 'How long ranks have between a signal and SIGKILL. The default is 10.', 'odls_base_sigkill_timeout'),
    option('--linger', 'SECONDS', "How long a successful job's descendants are waited for while they are at work. The default is 600.", 'odls_base_linger_timeout'),
    option('--keep-descendants', '', 'Leave running what the ranks of a successful job started.'),
    option('--max-restarts', 'N', 'Run the job again, up to N times, when a rank fails.'),
    option('--dvm', '', 'Run on the daemons that orte-dvm started.'),
    option('--dvm-name', 'NAME', 'Run on the DVM of this name.'),
    option('--check-links', '', 'Run no program, but test the connection between every pair of hosts.'),
  ],
  'Tracing and help': [
    option('--verbose -v', '', "Trace the launcher's decisions on stderr."),
    option('--debug-devel -d', '', 'Trace every step on stderr.', 'orte_debug'),
    option('--debug-daemons', '', "Trace the daemons on stderr, in ORTE's format.", 'orte_debug_daemons'),
    option('--debug-daemons-file', '', 'Write that trace to a file for each daemon.', 'orte_debug_daemons_file'),
    option('--trace-file', 'FILE', 'Write the launch and teardown as a timeline that Perfetto opens.'),
    option('--help -h', '', 'Print this help. --help mca lists the MCA parameters.'),
    option('--version -V', '', 'Print the version.'),
  ],
  "Hydra's options": [
    option('-hosts', 'LIST', 'As -H, but ranks go round the hosts.'),
    option('-f', 'FILE', 'As --hostfile, but ranks go round the hosts. The default is HYDRA_HOST_FILE.'),
    option('-ppn -perhost', 'N', 'Give the hosts N ranks at a time, round and round.'),
    option('-genv', 'NAME VALUE', 'Set a variable for every rank.'),
    option('-env', 'NAME VALUE', 'Set a variable for this part.'),
    option('-genvnone', '', "Pass on none of the caller's environment."),
    option('-genvlist', 'NAMES', "Pass on only these of the caller's variables."),
    option('-gwdir', 'DIR', 'As --wdir, for every part.'),
    option('-l -prepend-rank', '', 'Start each line with [rank].'),
    option('-outfile-pattern', 'FILE', 'Write stdout to FILE, in which %r is the rank and %h its host.'),
    option('-errfile-pattern', 'FILE', 'The same for stderr.'),
    option('-iface', 'NAME', "The network interface for the ranks' TCP traffic."),
    option('-launcher -bootstrap', 'NAME', 'ssh, slurm, pbs, lsf, sge or fork.', 'plm'),
    option('-launcher-exec -bootstrap-exec', 'PROGRAM', 'A program to run in place of ssh.', 'plm_rsh_agent'),
    option('-bootstrap-exec-args', 'OPTIONS', 'Options for ssh. The default is HYDRA_LAUNCH_EXTRA_ARGS.', 'plm_rsh_args'),
  ],
  'Options that ask for what always holds': [
    option('--allow-run-as-root', '', 'Root needs no flag.'),
    option('--noprefix', '', 'There is no prefix unless --prefix gives one.'),
    option('--leave-session-attached', '', 'Daemons never detach.'),
    option('--hetero-nodes', '', "Each host's own topology is read."),
    option('--report-state-on-timeout', '', "A timeout reports the job's state."),
    option('--disable-recovery', '', 'A failed rank ends the job.'),
    option('-genvall -envall', '', "The ranks get the caller's environment."),
  ],
};

type NameIn<Flags> = Flags extends `-${infer Rest}`
  ? NameIn<Rest>
  : Flags extends `${infer First} ${string}`
    ? First
    : Flags;
export type OptionName = NameIn<(typeof OPTION_GROUPS)[keyof typeof OPTION_GROUPS][number]['flags']>;

/** Options of other launchers that we lack, and what to do instead. */
export const UNSUPPORTED: readonly (readonly [flags: string, advice: string])[] = [
  ['--xml --xml-file', 'use --json'],
  ['--xterm', 'run xterm as the program, or use --output-ranks'],
  ['--debug --debugger -tv --output-proctable', 'attach a debugger to the processes that orte-ps lists'],
  ['--launch-agent', 'the daemon is sent to each host; plm_node_path chooses its Node.js'],
  ['--enable-recovery --continuous --with-ft', 'use --max-restarts, or orte_abort_on_non_zero_status'],
  ['--hnp --ompi-server --report-uri', 'use orte-dvm and --dvm'],
  ['--report-pid', "the process that the shell starts is mpirun itself, so use the shell's $!"],
  ['--novm --max-vm-size', 'name only the hosts that the job needs'],
  ['--runtime-options --rtos', 'use the option for each setting, such as --timeout or --max-restarts'],
  ['--forward-signals', 'USR1 and USR2 always reach the ranks'],
  ['--show-progress', 'use -v'],
  ['--display-topo', 'use --display-map'],
  ['--set-cwd-to-session-dir', 'use --wdir'],
  ['-disable-auto-cleanup', 'use --mca orte_abort_on_non_zero_status 0'],
  ['--ppr', 'use --map-by ppr:N:object'],
  ['-envnone -envlist', 'use -genvnone or -genvlist'],
  ['-prepend-pattern', 'use -l, --tag-output or --json'],
];
