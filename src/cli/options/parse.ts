// Turns mpirun's command line, environment and files into what it must do.

import { defined } from '../../core/assert.ts';
import { parseEnvironment, readable, type ByteText, type Environment } from '../../core/byte-text.ts';
import type { Rank } from '../../core/ids.ts';
import { MAX_RANKS } from '../../core/limits.ts';
import { integer, parseValue, seconds } from '../../core/params/param.ts';
import { PLM_PARAMS } from '../../core/params/plm.ts';
import { RUNTIME_PARAMS } from '../../core/params/runtime.ts';
import type { ProcessSetup } from '../../core/process-setup.ts';
import type { Topology } from '../../core/topology.ts';
import { FRAMEWORKS, type TraceLevels } from '../../core/trace.ts';
import { UserError } from '../../core/user-error.ts';
import type { JobRequest } from '../../hnp/request.ts';
import type { PresentOptions } from '../../iof/present/options.ts';
import { pathFrom, userFile, type UserFile } from '../../rmaps/lines.ts';
import type { PlacementRequest } from '../../rmaps/request.ts';
import { parseTopology } from '../../rmaps/synthetic.ts';
import { buildCommands, firstProgram, inheritedEnvironment } from './commands.ts';
import type { ProgramLibrary, ProgramSearch } from '../program-library.ts';
import { createContext, type Context } from './context.ts';
import { helpText, versionText } from './help.ts';
import { buildOutput, directivesOf, reportFilesOf } from './output.ts';
import { findParts, type Parts } from './parts.ts';
import { buildPlacement } from './placement.ts';
import { withPreload } from './preload.ts';
import { buildRecovery } from './recovery.ts';
import { flagOf, has, Scanner, valueOf, type Given } from './scan.ts';
import { forSingleton } from './singleton.ts';
import type { OptionName } from './table.ts';
import { Tools } from './tools.ts';

export interface Caller {
  /** Raw `NAME=value` entries. */
  readonly environment: readonly ByteText[];
  readonly cwd: ByteText;
  /** The raw bytes of one of the arguments, which need not be UTF-8. */
  bytesOf(arg: string): ByteText;
  readonly setup: ProcessSetup;
  /** The process that holds the descriptors that the caller gave us. */
  readonly pid: number;
  readonly isAtTerminal: boolean;
  /** Called with --timeout before any file is read, since that may never end. */
  limitTime?(seconds: number): void;
}

export interface JobInvocation {
  readonly kind: 'job';
  readonly request: JobRequest;
  readonly output: PresentOptions;
  readonly tracing: {
    readonly levels: TraceLevels;
    readonly daemonFiles: boolean;
    readonly traceFile?: string;
  };
  readonly quiet: boolean;
  readonly warnings: string[];
  readonly dvm?: string;
  /** With --detach: the directory for the job's output. */
  readonly detachTo?: ByteText;
  /** Assume this for every host, and contact none. */
  readonly topology?: Topology | UserFile;
  readonly checkLinks: boolean;
  readonly reportFiles: readonly ByteText[];
  /** The socket to mpirun-mpir. */
  readonly mpirFd?: number;
  /** A path, `-` for stdout or `+` for stderr. */
  readonly reportPid?: ByteText;
}

interface Printing {
  readonly kind: 'print';
  readonly text: string;
}

/** A shape has a colon, and neither a dot nor a slash. */
function topologyOf(given: ByteText, cwd: ByteText): Topology | UserFile {
  return /^[^./]*:[^./]*$/.test(given) ? parseTopology(readable(given)) : userFile('--topology', cwd, given);
}

function textOf({ options }: Pick<Context, 'options'>, name: OptionName): string | undefined {
  const value = valueOf(options, name);
  if (value === '') throw new UserError(`--${name} has an empty value`);
  return value && readable(value);
}

function tracingOf(context: Context): JobInvocation['tracing'] {
  const { options, settings } = context;
  const least = settings.get('orte_debug') ? 5 : Number(has(options, 'verbose'));
  const daemonFiles = settings.get('orte_debug_daemons_file');
  const traceFile = textOf(context, 'trace-file');
  const levels: TraceLevels = {};
  for (const name of FRAMEWORKS) {
    const level = Math.max(least, settings.get(`${name}_base_verbose`));
    if (level > 0) levels[name] = level;
  }
  if (daemonFiles || settings.get('orte_debug_daemons') || settings.get('orte_debug')) levels.daemons = 10;
  if (traceFile) levels.timeline = 10;
  return { levels, daemonFiles, traceFile };
}

/** The job's size, or more if that depends on its hosts. */
const mostRanks = ({ apps }: PlacementRequest): number =>
  apps.reduce((sum, app) => sum + (app.size ?? MAX_RANKS), 0);

function stdinOf(context: Context, placement: PlacementRequest, debugRank?: Rank): JobRequest['stdin'] {
  if (debugRank !== undefined && has(context.options, 'stdin'))
    throw new UserError("--stdin cannot go with --debug-rank, which gives stdin to that rank's debugger");
  const given = textOf(context, 'stdin') ?? `${debugRank ?? 0}`;
  if (given === 'all' || given === 'none') return given;
  const ranks = {
    ...integer(0, '', 0, mostRanks(placement) - 1),
    expected: `${debugRank === undefined ? 'all, none or ' : ''}one of the ranks`,
  };
  return parseValue(ranks, debugRank === undefined ? '--stdin' : '--debug-rank', given);
}

function timeoutOf(context: Pick<Context, 'options' | 'environment'>): number | undefined {
  const given = textOf(context, 'timeout');
  const text = given ?? readable(context.environment.MPIEXEC_TIMEOUT ?? '');
  // Hydra's users write -1 for "none".
  if (text === '' || text === '-1') return undefined;
  return parseValue(seconds(0, ''), given ? '--timeout' : 'MPIEXEC_TIMEOUT', text) || undefined;
}

function checkOutput({ json, ranks }: PresentOptions, request: JobRequest): void {
  if (ranks && defined(ranks[0])[0] >= mostRanks(request.placement))
    throw new UserError('--output-ranks names no rank of this job');
  if (json && (request.printRankMap || request.printExitCodes))
    throw new UserError('-print-rank-map and -print-all-exitcodes would put text among the JSON lines');
  if (json && request.isInteractive)
    throw new UserError("--debug-rank would put the debugger's text among the JSON lines");
  if (json && request.displayMap && !request.dryRun)
    throw new UserError('--display-map would put text among the JSON lines; --dry-run --json prints the map');
}

function checkDetach(options: readonly Given[], dvm?: string): void {
  if (dvm === undefined) throw new UserError('--detach leaves the job with a DVM, so it needs --dvm');
  const needsMpirun: OptionName[] = [
    'trace-file',
    'debug-daemons-file',
    'report-pid',
    'check-links',
    'debug-rank',
    'mpir-fd',
    'dry-run',
  ];
  const clash = options.find(
    ({ name, value }) => needsMpirun.includes(name) || (name === 'stdin' && value !== 'none'),
  );
  if (clash) throw new UserError(`${flagOf(clash)} needs mpirun to stay, so it cannot go with --detach`);
}

/** One rank on each host that the options name, whatever its slots. */
function onEveryHost(placement: PlacementRequest, context: Context): PlacementRequest {
  if (has(context.options, 'np'))
    throw new UserError('--check-links runs one rank on each host, and takes no -np');
  const policy = {
    spread: { kind: 'ppr', count: 1, per: 'node' },
    noLocal: placement.policy.noLocal,
    oversubscribe: true,
  } as const;
  return { ...placement, policy };
}

/** A command line that has been cut into its parts, and whose meaning may yet depend on its program's library. */
export interface CommandLine extends Parts {
  readonly kind: 'line';
  readonly environment: Environment;
  readonly program: ProgramSearch;
}

export function scanMpirun(args: readonly string[], caller: Caller): CommandLine | Printing {
  const { cwd } = caller;
  const scanner = new Scanner();
  const written = scanner.scan(forSingleton(args).map((arg) => caller.bytesOf(arg)));
  if (has(defined(written[0]).options, 'help'))
    return { kind: 'print', text: helpText(defined(written[0]).argv[0]) };
  if (has(defined(written[0]).options, 'version')) return { kind: 'print', text: versionText() };

  const environment = parseEnvironment(caller.environment);
  const timeoutAsWritten = timeoutOf({ options: written.flatMap((part) => part.options), environment });
  if (timeoutAsWritten) caller.limitTime?.(timeoutAsWritten);

  const { parts, defaults } = findParts(scanner, written, cwd);
  return {
    kind: 'line',
    parts,
    defaults,
    environment,
    program: firstProgram(parts, defaults, environment, cwd),
  };
}

export function readCommandLine(line: CommandLine, caller: Caller, library: ProgramLibrary): JobInvocation {
  const { cwd } = caller;
  const { parts, defaults, environment } = line;
  const context = createContext(
    [...defaults, ...parts.flatMap((part) => part.options)],
    environment,
    cwd,
    library.dialect,
  );
  const { options, settings, reading } = context;
  if (library.stuckOn) settings.warnings.add(`${library.stuckOn} does not answer; ${reading.explanation}`);

  const defaultSize = defaults.filter(({ name }) => name === 'np');
  const ownOptions = parts.map((part) => [...defaultSize, ...part.options]);
  const asked = buildPlacement(context, ownOptions, has(options, 'app') ? defaults : defined(ownOptions[0]));
  const checkLinks = has(options, 'check-links');
  const placement = checkLinks ? onEveryHost(asked, context) : asked;
  const dvm = textOf(context, 'dvm-name') ?? (has(options, 'dvm') ? 'default' : undefined);
  const detaches = has(options, 'detach');
  const output = buildOutput(context);
  const display = directivesOf(options, 'display', 'map map-devel allocation bindings');
  const isDryRun = settings.get('orte_do_not_launch');
  const shape = valueOf(options, 'topology');
  const prefix = valueOf(options, 'prefix');
  if (shape && !isDryRun)
    throw new UserError('--topology goes with --dry-run; a real job uses what its hosts have');

  const tools = new Tools(context);
  const reportFiles = reportFilesOf(context, output);
  const mpirFd = textOf(context, 'mpir-fd');
  const pty = !has(options, 'no-pty');
  const isOnlyOnTerminal =
    caller.isAtTerminal && !detaches && !output.json && !output.files && !output.patterns;
  const request: JobRequest = {
    ...withPreload(context, buildCommands(context, parts, defaults, tools)),
    placement,
    environment: inheritedEnvironment(options, caller.environment),
    prefix: prefix ? pathFrom(cwd, prefix) : undefined,
    stdin: detaches ? 'none' : stdinOf(context, placement, tools.debugRank),
    pty,
    dumbTerminal: pty && !isOnlyOnTerminal,
    setup: caller.setup,
    graceSeconds: settings.get('odls_base_sigkill_timeout'),
    timeoutSeconds: timeoutOf(context),
    reading: reading.explanation,
    excusesUnfinalized: reading.dialect !== 'openmpi',
    pmiPort: has(options, 'pmi-port'),
    callerPid: caller.pid,
    showProgress: has(options, 'show-progress'),
    printRankMap: has(options, 'print-rank-map'),
    printExitCodes: has(options, 'print-all-exitcodes'),
    stackTraces: has(options, 'get-stack-traces'),
    keepDescendants: has(options, 'keep-descendants'),
    ...buildRecovery(context, placement, library),
    stats: has(options, 'stats'),
    measures: has(options, 'stats') || reportFiles.length > 0 || output.json,
    holdsInInit: has(options, 'stop-in-init', 'mpir-fd'),
    isInteractive: tools.debugRank !== undefined,
    torchEnv: has(options, 'torch-env'),
    displayMap: settings.get('rmaps_base_display_map') || display.size > Number(display.has('bindings')),
    reportBindings:
      settings.get('hwloc_base_report_bindings') ||
      display.has('bindings') ||
      /[:,]report\b/i.test(settings.get('hwloc_base_binding_policy')),
    dryRun: isDryRun ? (output.json ? 'json' : 'text') : undefined,
    params: { ...settings.all(RUNTIME_PARAMS), ...settings.all(PLM_PARAMS) },
  };
  checkOutput(output, request);
  if (detaches) checkDetach(options, dvm);
  if (request.stackTraces && !request.timeoutSeconds && !request.stallSeconds)
    settings.warnings.add('--get-stack-traces does nothing without --timeout or --stall-timeout');
  return {
    kind: 'job',
    request,
    output,
    tracing: tracingOf(context),
    quiet: settings.get('orte_execute_quiet'),
    warnings: [...settings.warnings],
    dvm,
    detachTo: detaches ? (output.files?.directory ?? cwd) : undefined,
    topology: shape ? topologyOf(shape, cwd) : undefined,
    checkLinks,
    reportFiles,
    mpirFd: mpirFd === undefined ? undefined : parseValue(integer(3, '', 3), '--mpir-fd', mpirFd),
    reportPid: valueOf(options, 'report-pid'),
  };
}
