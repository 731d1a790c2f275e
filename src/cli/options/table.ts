// Every option of mpirun, declared once. The parser, --help, the man page and docs/options.md read this.

import type { Dialect } from '../../core/dialect.ts';
import { alias, ignored, option } from './option-spec.ts';
import { runtimeOptions } from './runtime-options.ts';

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
    option('--wait-for-hosts', 'TIME', 'Keep trying hosts that do not resolve or answer yet, and before a restart wait for lost ones.', 'plm_wait_for_hosts'),
    option('--skip-dead-hosts', '', 'Go on without the hosts on which no daemon can be started, if the job still fits.', 'plm_skip_dead_hosts'),
  ],
  'Mapping and binding': [
    option('--map-by --mapby', 'POLICY', 'Map the ranks by slot, node, hwthread, core, l3cache, numa, socket (package), seq, dist:DEVICE, ppr:N:gpu or ppr:N:object. You can add any of :PE=n, :SPAN, :OVERSUBSCRIBE, :NOOVERSUBSCRIBE, :NOLOCAL, :HWTCPUS and :PE-LIST=cpus.', 'rmaps_base_mapping_policy'),
    option('--rank-by --rankby', 'POLICY', 'Number the ranks by slot, node, hwthread, core, l3cache, numa, socket, fill or span. With :SPAN, the numbers go round the objects of all hosts.', 'rmaps_base_ranking_policy'),
    option('--bind-to --bindto -binding', 'POLICY', "Bind each rank to none, hwthread, core, l3cache, numa, socket or cpu-list[:ordered]. Add :overload-allowed to let ranks share CPUs. Hydra's core:2, gpu, ib, rr and user:0+2,1+3 work too. By default a host's ranks get equal shares of its cores.", 'hwloc_base_binding_policy'),
    option('--use-hwthread-cpus', '', 'Count hardware threads as CPUs and slots, rather than cores.', 'hwloc_base_use_hwthreads_as_cpus'),
    option('--cpu-set --cpu-list', 'LIST', 'Keep ranks to these logical CPUs of each host: 0-3,8.', 'hwloc_base_cpu_list'),
    option('--cpus-per-proc --cpus-per-rank', 'N', 'Bind each rank to N CPUs, as :PE=N does.', 'rmaps_base_cpus_per_proc'),
    option('--gpus-per-rank -gpus-per-proc -g', 'N', 'Give each rank N GPUs of its own, and a share of the cores nearest to them.'),
    option('--rankfile -rf', 'FILE', 'Give each rank its host and CPUs, in lines like "rank 0=node1 slot=0-3".', 'rmaps_rank_file_path'),
    alias('--ppr', 'N:OBJECT', '--map-by ppr:{}'),
    option('--bynode', '', 'As --map-by node.', 'rmaps_base_mapping_policy', 'node'),
    option('--byslot', '', 'As --map-by slot.', 'rmaps_base_mapping_policy', 'slot'),
    option('--bycore', '', 'As --map-by core.', 'rmaps_base_mapping_policy', 'core'),
    option('--bind-to-core', '', 'As --bind-to core.', 'hwloc_base_binding_policy', 'core'),
    option('--bind-to-socket', '', 'As --bind-to socket.', 'hwloc_base_binding_policy', 'socket'),
    option('--display-map --display-allocation --display-devel-map --display-devel-allocation --display-diffable-map --display-topo', '', "Draw each host's slots and ranks on stdout before the launch.", 'rmaps_base_display_map'),
    option('--report-bindings', '', "Draw each rank's CPUs, and name its devices, on stderr.", 'hwloc_base_report_bindings'),
    option('--display', 'LIST', 'The words map and allocation act as --display-map, and bind acts as --report-bindings.'),
    option('--dry-run --do-not-launch', '', 'Show the map, and start no rank.', 'orte_do_not_launch'),
    option('--topology', 'SHAPE', "With --dry-run, contact no host and assume this for all: a file of lstopo's XML, or a shape like 'package:2 core:4 pu:2'."),
  ],
  'Environment': [
    option('-x', 'NAME[=VALUE]', "Set a variable for this and later parts, or pass on one that is not passed by default. 'UCX_*' passes all that match."),
    alias('--set-env', 'NAME=VALUE', '-x {}'),
    alias('--tmpdir', 'DIR', '-x TMPDIR={}'),
    option('--wdir -wd', 'DIR', 'Start the ranks in DIR.'),
    option('--path', 'DIRS', 'Look for the program in DIRS before PATH.'),
    option('--preload-binary -s', '', 'Send the program to every host, and start the ranks beside it. That directory is removed afterwards.'),
    option('--preload-files', 'LIST', 'Send these files and directories in the same way. LIST is like a.dat,mesh.'),
    option('--prefix', 'DIR', "Put DIR/bin and DIR/lib in front of the ranks' PATH and LD_LIBRARY_PATH."),
    option('--mca --gmca --prtemca --omca', 'KEY VALUE', 'Set an MCA parameter. One that is not ours reaches the ranks as OMPI_MCA_KEY.'),
    option('--pmixmca --gpmixmca', 'KEY VALUE', 'Set PMIX_MCA_KEY for the ranks.'),
    option('--tune -am', 'FILES', 'Read KEY=VALUE lines, and lines of --mca and -x options, from these files.'),
    alias('--memory-alloc-kinds', 'KINDS', '--mca mpi_memory_alloc_kinds {}'),
    alias('--initial-errhandler', 'NAME', '--mca mpi_initial_errhandler {}'),
    alias('--stream-buffering', 'MODE', '--mca ompi_stream_buffering {}'),
    alias('--display-comm', '', '--mca ompi_display_comm mpi_init'),
    alias('--display-comm-finalize', '', '--mca ompi_display_comm mpi_finalize'),
    option('--torch-env', '', 'Set RANK, WORLD_SIZE, MASTER_ADDR and the other variables that torchrun sets.'),
  ],
  'Input and output': [
    option('--stdin', 'RANK', 'Send stdin to this rank, to all or to none. The default is 0.'),
    option('--tag-output', '', 'Start each line with [job,rank]<stream>:.', 'orte_tag_output'),
    option('--timestamp-output', '', 'Start each line with the time.', 'orte_timestamp_output'),
    option('--merge-stderr-to-stdout', '', "Send the ranks' stderr to stdout.", 'iof_base_redirect_app_stderr_to_stdout'),
    option('--output-filename --output-directory', 'DIR', 'Write to DIR/1/rank.N/stdout and stderr too. DIR:nocopy writes only there, and DIR:nojobid drops the 1.'),
    option('--output-ranks', 'LIST', 'Print the output of only these ranks: 0-3,8. Files still get all of it.'),
    option('--json', '', 'Print each line of output, or the map of --dry-run, as JSON on stdout.'),
    option('--no-pty', '', "Make the ranks' stdout a pipe rather than a terminal, which is faster for bulk data."),
    option('--output', 'LIST', 'Choose the form of the output from tag, rank, timestamp, merge, json, raw, dir=DIR and file=PREFIX. The last two take :nocopy.'),
    option('--quiet -q', '', 'Print no warnings or notes.', 'orte_execute_quiet'),
  ],
  'The life of the job': [
    option('--timeout', 'TIME', 'End the job after this long (90, 90s, 10m or 2h), say where it was stuck, and exit 110. The default is MPIEXEC_TIMEOUT.'),
    option('--spawn-timeout', 'TIME', 'How long a host may stay silent while its daemon is launched.', 'plm_launch_timeout'),
    option('--get-stack-traces', '', "Add the ranks' stacks, read with gdb or py-spy, to the report of --timeout or --stall-timeout."),
    option('--grace', 'TIME', 'How long ranks have between a signal and SIGKILL. The default is 10.', 'odls_base_sigkill_timeout'),
    option('--linger', 'TIME', "How long a successful job's descendants are waited for while they are at work. The default is 600.", 'odls_base_linger_timeout'),
    option('--keep-descendants', '', 'Leave running what the ranks of a successful job started.'),
    option('--max-restarts', 'N', 'Run the job again, up to N times, when a rank fails, a host is lost or the job stalls.'),
    option('--min-np', 'N', 'Let a restart run with fewer ranks, down to N, if the hosts that are left have no room for all.'),
    option('--stall-timeout', 'TIME', 'Fail the job when no rank has written output or touched $ORTE_HEARTBEAT_FILE for this long.'),
    option('--with-ft', 'KIND', 'With ulfm or mpi, the ranks of an Open MPI 5 program are told of a dead rank or host, and go on. no turns that off.'),
    alias('--enable-recovery', '', '--with-ft ulfm -disable-auto-cleanup'),
    { ...option('--runtime-options --rtos', 'LIST', "Open MPI 5's directives, each as the option of its name: timeout=1:30,max-restarts=2,error-nonzero-status=false."), means: runtimeOptions },
    option('--report-pid', 'WHERE', "Write mpirun's pid to a file, to stdout (-) or to stderr (+)."),
    option('--dvm', '', 'Run on the daemons that orte-dvm started.'),
    option('--dvm-name', 'NAME', 'Run on the DVM of this name.'),
    option('--detach', '', "On a DVM: print the job's id and return. Its output goes to mpirun-ID.out and mpirun-ID.err."),
    option('--check-links', '', 'Run no program, but test the connection between every pair of hosts.'),
  ],
  'Looking inside': [
    option('--stats', '', "End with the job's times, and its ranks' CPU time and peak memory."),
    option('--report-file', 'FILE', "Write the job's outcome, and what each rank used, as JSON."),
    option('--debug-rank', 'RANK', 'Run this rank under gdb, with a terminal of its own. Ctrl-C then goes to gdb.'),
    option('--debugger', 'COMMAND', "Use this in place of gdb: pdb, or a command such as 'lldb --' that the program is added to."),
    option('--wrap', 'RANKS COMMAND', "Run these ranks, or all, under a tool: --wrap 0,3 'perf record -o perf.%r'. With a list of ranks, %r stands for the rank."),
    alias('--exec-agent', 'COMMAND', '--wrap all={}'),
    option('--stop-in-init', '', 'Hold the ranks in MPI_Init, so that a debugger can attach, until orte-ps --release.'),
    option('--mpir-fd', 'FD', 'Only dist/mpirun-mpir gives this option. That program shows debuggers the MPIR process table.'),
  ],
  'Tracing and help': [
    option('--verbose -v', '', "Trace the launcher's decisions on stderr."),
    option('--show-progress', '', 'Say on stderr how many daemons are up, as they start.'),
    option('--debug-devel -d', '', 'Trace every step on stderr.', 'orte_debug'),
    option('--debug-daemons', '', "Trace the daemons on stderr, in ORTE's format.", 'orte_debug_daemons'),
    option('--debug-daemons-file', '', 'Write the trace of --debug-daemons to a file for each daemon.', 'orte_debug_daemons_file'),
    option('--trace-file', 'FILE', 'Write the launch and teardown as a timeline that Perfetto opens.'),
    option('--help -h', '', 'Print this help. --help mca lists the MCA parameters, and --help variables the variables.'),
    option('--version -V -info', '', 'Print the version.'),
  ],
  "Hydra's options": [
    option('-hosts -hostlist -machines -machinelist', 'LIST', 'As -H, but ranks go round the hosts.'),
    option('-f', 'FILE', 'As --hostfile, but ranks go round the hosts.'),
    option('-ppn -perhost', 'N', 'Give the hosts N ranks at a time, round and round.'),
    alias('-skip-launch-node', '', '--nolocal'),
    option('-rmk', 'NAME', 'The scheduler to take hosts from: slurm, pbs, lsf, sge, or user for none.', 'ras'),
    option('-usize', 'N', 'Set MPI_UNIVERSE_SIZE to a number, or with SYSTEM to the number of slots. INFINITE leaves it unset.'),
    option('-genv', 'NAME VALUE', 'Set a variable for every rank.'),
    option('-env', 'NAME VALUE', 'Set a variable for this part.'),
    option('-genvnone -envnone', '', "Pass on none of the caller's environment. -envnone is only for a command of one part."),
    option('-genvlist -envlist', 'NAMES', "Pass on only these of the caller's variables. -envlist is only for a command of one part."),
    option('-gwdir', 'DIR', 'As --wdir, for every part.'),
    option('-l -prepend-rank', '', 'Start each line with [rank].'),
    option('-prepend-pattern', 'TEXT', 'Start each line with TEXT, in which %r is the rank, %h its host, %g its world and %t the time.'),
    option('-outfile-pattern -outfile', 'FILE', 'Write stdout to FILE, in which %r is the rank and %h its host.'),
    option('-errfile-pattern -errfile', 'FILE', 'Write stderr to FILE, with the same patterns.'),
    alias('-output-from', 'RANK', '--output-ranks {}'),
    option('-print-all-exitcodes', '', "At the end, print each rank's wait status, host by host."),
    option('-disable-auto-cleanup', '', 'Let the other ranks go on when one fails, unless they wait for it in a collective of the launcher.', 'errmgr_base_auto_cleanup', '0'),
    option('-enable-auto-cleanup', '', 'End the job when a rank fails, which is the default.', 'errmgr_base_auto_cleanup'),
    option('-pmi-port', '', 'Serve PMI on a port, for a wrapper that closes the descriptors that it inherits.'),
    option('-iface', 'NAME', "The network interface for the ranks' TCP traffic."),
    option('-launcher -bootstrap', 'NAME', 'Start the daemons with ssh, slurm, pbs, lsf, sge or fork.', 'plm'),
    option('-launcher-exec -bootstrap-exec', 'PROGRAM', 'A program to run in place of ssh.', 'plm_rsh_agent'),
    option('-bootstrap-exec-args', 'OPTIONS', 'Options for ssh.', 'plm_rsh_args'),
  ],
  "Intel MPI's options": [
    option('-machine', 'FILE', 'As --machinefile: a rank for each line, or as many as its count says.'),
    alias('-hosts-group', 'LIST', '-hosts {}'),
    alias('-rr', '', '-ppn 1'),
    alias('-grr', 'N', '-ppn {}'),
    option('-cpu-bind', 'CPUS', "Bind each rank to this many CPUs, or name each rank's own, as in list:0-3:4-7."),
    option('-print-rank-map', '', "Print each host's ranks on stdout before the launch."),
    option('-gtool', 'TOOLS', "Run some ranks under a tool: 'valgrind -q:0,3;perf record:4-7'."),
    option('-gtoolfile', 'FILE', 'As -gtool, with a tool on each line of FILE.'),
    option('-genvexcl', 'NAMES', "Withhold these of the caller's variables."),
    alias('-gpath', 'DIRS', '--path {}'),
    alias('-prepend-timestamp', '', '--timestamp-output'),
  ],
  'Options that ask for what always holds': [
    option('--allow-run-as-root', '', 'Root needs no flag.'),
    option('--noprefix --no-app-prefix', '', 'There is no prefix unless --prefix gives one.'),
    option('--leave-session-attached', '', 'Daemons never detach.'),
    option('--hetero-nodes -hybrid-hosts', '', "Each host's own topology is read, and its own paths are searched."),
    option('--report-state-on-timeout', '', "A timeout reports the job's state."),
    option('--disable-recovery', '', 'A failed rank ends the job.'),
    option('--use-regexp --fwd-mpirun-port --enable-instant-on-support', '', 'Host lists are folded, daemons have no port, and addresses are fetched as needed.'),
    option('--personality', 'NAME', 'Every kind of program is served.'),
    option('-genvall -envall', '', "The ranks get the caller's environment."),
    option('-disable-x', '', 'X11 is not forwarded.'),
    option('-disable-hostname-propagation', '', "MPICH finds its host's name by itself."),
    option('-localhost', 'NAME', "No host needs to know mpirun's name."),
    option('-demux -topolib', 'NAME', 'There is one way to wait for events, and one to read the topology.'),
    option('-noconf', '', 'No mpiexec.conf is read.'),
  ],
  'Options that are ignored, with a warning': [
    ignored('--novm', '', 'Every listed host gets a daemon, so name only those that the job needs.'),
    ignored('--do-not-resolve', '', 'To contact no host, use --dry-run with --topology.'),
    ignored('--report-child-jobs-separately', '', 'A spawned rank that fails ends the whole job, and gives it its status.'),
    ignored('--gpu-support', 'ON', "Set the library's own parameter, such as --mca accelerator null."),
    ignored('--pset', 'NAME', 'Ranks can tell their part of the command by MPI_APPNUM.'),
    ignored('-enable-x', '', 'To reach a display that the hosts can see, use -genv DISPLAY HOST:0.'),
    ignored('-enable-hostname-propagation', '', 'To choose the network, use -iface.'),
    ignored('-membind', 'POLICY', 'Run the program under numactl.'),
    ignored('-profile', '', 'Use --trace-file.'),
    ignored('-prot', '', 'Use -genv I_MPI_DEBUG 5 or --report-bindings.'),
    ignored('-silent-abort', '', 'An abort is always reported, on stderr.'),
  ],
};

/** The spellings that only Open MPI's launcher has, of the options that are in no other launcher's group. */
const OPEN_MPI_ONLY = `-c -H -N -x -am -rf -wd -default-hostfile -npernode -pernode -npersocket -oversubscribe
  -nooversubscribe -app -rank-by -use-hwthread-cpus -cpu-set -cpu-list -cpus-per-proc -cpus-per-rank -rankfile -ppr
  -bynode -byslot -bycore -bind-to-core -bind-to-socket -display-map -prefix -mca -gmca -prtemca -omca -pmixmca
  -tag-output -timestamp-output -output-filename -runtime-options -rtos -allow-run-as-root -with-ft -enable-recovery`;
/** The same for Hydra's. */
const HYDRA_ONLY =
  '-configfile -binding -info -hybrid-hosts -genvall -envall -disable-x -enable-x -demux -localhost -membind -gpus-per-proc -g';

/** The launcher that has this spelling, if the others lack it. Intel's has nearly all of Hydra's. */
export function dialectOfFlag(flag: string): Dialect | undefined {
  const isIn = (flags: string): boolean => flags.split(/\s+/).includes(flag.replace(/^--/, '-'));
  if (isIn(OPEN_MPI_ONLY)) return 'openmpi';
  if (OPTION_GROUPS["Intel MPI's options"].some(({ flags }) => isIn(flags))) return 'intel';
  return isIn(HYDRA_ONLY) || OPTION_GROUPS["Hydra's options"].some(({ flags }) => isIn(flags))
    ? 'hydra'
    : undefined;
}

type NameIn<Flags> = Flags extends `-${infer Rest}`
  ? NameIn<Rest>
  : Flags extends `${infer First} ${string}`
    ? First
    : Flags;
export type OptionName = NameIn<(typeof OPTION_GROUPS)[keyof typeof OPTION_GROUPS][number]['flags']>;

/** Options of other launchers that we lack, and what to do instead. */
export const UNSUPPORTED: readonly (readonly [flags: string, advice: string])[] = [
  ['--xml --xml-file', 'use --json'],
  ['--xterm', 'use --debug-rank or --output-ranks'],
  [
    '--debug -tv --output-proctable --stop-on-exec --stop-in-app -gdb -gdb-args -gdba',
    "use --debug-rank or --stop-in-init, or give a debugger the package's dist/mpirun-mpir; orte-top lists the ranks, and -v traces the launch",
  ],
  ['--launch-agent', 'the daemon is sent to each host; --mca plm_node_path PATH chooses its Node.js'],
  ['-aps -mps', 'put the tool before the program, or use --wrap'],
  [
    '-trace -trace-imbalance -check-mpi -check_mpi -check -ilp64',
    'name its library with -genv LD_PRELOAD LIBRARY',
  ],
  ['--continuous', 'use --max-restarts or --enable-recovery'],
  [
    '--ompi-server --report-uri -nameserver',
    'jobs on one DVM can connect to each other; start one with slots for all of them together, as in orte-dvm start -H localhost:8, and run each job with mpirun --dvm -np N',
  ],
  [
    '--hnp --report-events --keepalive --no-ready-msg --system-server --set-sid --singleton',
    'to keep daemons between jobs, run orte-dvm start and then mpirun --dvm',
  ],
  [
    '--add-host --add-hostfile',
    'name all hosts with -H or --hostfile, or add them to a DVM with orte-dvm add',
  ],
  ['--max-vm-size --soft --arch --file', 'name only the hosts and ranks that the job needs'],
  [
    '-rankmap -order-nodes',
    'give -f a file that lists the hosts in the order of the ranks, one on each line',
  ],
  ['--cartofile -cf', 'use --rankfile'],
  ['-gpu-subdevs-per-proc', 'list the tiles in ZE_AFFINITY_MASK, and use --gpus-per-rank'],
  ['--forward-signals', 'USR1 and USR2 always reach the ranks'],
  ['--set-cwd-to-session-dir', 'use --wdir, or --preload-files'],
  ['--index-argv-by-rank', 'a rank finds its number in OMPI_COMM_WORLD_RANK'],
  ['--append-env --prepend-env --pmix-prefix --app-pmix-prefix', 'give the whole value with -x NAME=VALUE'],
  ['--unset-env', 'put env -u NAME before the program'],
  ['-envexcl', 'use -genvexcl'],
  ['-umask -gumask', "ranks get the caller's umask, so set it before you run mpirun"],
];
