// What odls needs from the host that it runs on. odls/real-host.ts is the real one.

import { defined } from '../core/assert.ts';
import type { ByteText, Environment } from '../core/byte-text.ts';
import type { HostDevices } from '../core/devices.ts';
import type { RelayedSignal, StartError, StopSignal } from '../core/failure.ts';
import type { HostFacts, Predecessor } from '../core/host-facts.ts';
import type { LaunchError } from '../core/io.ts';
import type { HwlocUser } from '../core/pmi-runtime.ts';
import type { Piece, PieceReader, PreloadItem } from '../core/preload.ts';
import type { CoreDump, Detail, ProcUsage, Sample, Straggler } from '../core/proc-status.ts';
import type { Limits, ProcessSetup, TerminalSize } from '../core/process-setup.ts';
import type { Scope } from '../core/scope.ts';
import { namesIn, type NameIn } from '../core/shepherd-constants.ts';
import type { Trace } from '../core/trace.ts';
import type { Command, FoundProgram } from '../core/world.ts';

/** A process's place among those that a job has on this host, in the order they start. */
export type NodeRank = number;

/** One of a process's descriptors, or a connection to the job's port. */
export type Channel = number;
export type ChannelKind = NameIn<'channel'>;
const CHANNEL_KINDS = namesIn('channel');

export const channelOf = (nodeRank: NodeRank, kind: ChannelKind): Channel =>
  nodeRank * CHANNEL_KINDS.length + CHANNEL_KINDS.indexOf(kind);
export const nodeRankOf = (channel: Channel): NodeRank => Math.floor(channel / CHANNEL_KINDS.length);
export const kindOf = (channel: Channel): ChannelKind =>
  defined(CHANNEL_KINDS[channel % CHANNEL_KINDS.length]);

export interface Executable {
  readonly cwd: ByteText;
  readonly path: ByteText;
  readonly argv: readonly ByteText[];
  /** For a script, the rest of its `#!` line. */
  readonly interpreter?: ByteText;
}

export interface Program extends Executable, Omit<FoundProgram, 'app'> {
  /** The variables that spare its MPI library a search for hardware, and keep it off useless interfaces. */
  readonly hints: Environment;
}

/** By name. Those that are avoided have no address that is this host's alone. */
export type InterfaceChoice = Readonly<Record<'usable' | 'avoided', readonly string[]>>;

export interface LookupTerms {
  readonly preloadDir?: ByteText;
  readonly interfaces?: InterfaceChoice;
  readonly sparesProbing: boolean;
  readonly trace: Trace;
}

export interface SpawnOrder {
  readonly executable: Executable;
  /** The same object for all ranks of an app, so that it is sent once. */
  readonly sharedEnv: Environment;
  readonly ownEnv: Environment;
  readonly cpus: string | null;
  readonly pty: boolean;
  readonly ignoresSigpipe?: boolean;
  readonly stdin: boolean;
  /** It gets a controlling terminal. */
  readonly isInteractive?: boolean;
}

export interface Session {
  readonly port: number;
  readonly tmpDir: ByteText;
  readonly shmDir: ByteText;
  /** Ranks touch it to show that they make progress. */
  readonly heartbeatFile: ByteText;
}

export interface ProcessEvents {
  /** The job's directories exist and its port is open. */
  ready(session: Session): void;
  started(nodeRank: NodeRank, pid: number): void;
  notStarted(nodeRank: NodeRank, error: StartError): void;
  /** The signal of `stop` goes out now. It is the cause of no earlier event, nor of the end of these. */
  signalled(exiting: readonly NodeRank[]): void;
  /** The rank runs on, but the process that used its PMI descriptor has gone. */
  clientGone(nodeRank: NodeRank): void;
  exited(nodeRank: NodeRank, code: number, signal: number, hasDumpedCore?: boolean): void;
  /** Nothing is left of the first `started` processes, not even a descendant. */
  empty(started: number): void;
  /** This host cannot go on with the job. */
  broken(error: LaunchError): void;
  /** The job's files are gone. */
  removed(): void;
  /** The last event: output has been delivered too. */
  done(): void;
}

export interface ChannelEvents {
  /** Someone connected to the port, and is the job's own user. */
  connected(channel: Channel): void;
  data(channel: Channel, bytes: Uint8Array): void;
  wrote(channel: Channel, count: number): void;
  closed(channel: Channel): void;
}

/** A process below the shepherd, and what it has used so far, with the children that it has reaped. */
export interface Usage extends Straggler {
  /** The pid of its oldest living ancestor in the job, or its own. */
  readonly family: number;
  /** It runs, or waits for a processor or a device. */
  readonly active: boolean;
  readonly cpuMs: number;
  readonly bytesRead: number;
  readonly bytesWritten: number;
}

export interface FinishOrder {
  /** Otherwise what is left runs on. */
  readonly kill: boolean;
  /** A job that failed loses its shared memory too. */
  readonly failed: boolean;
}

/** The keeper of one job's processes and files. If the daemon dies, it ends and removes them all. */
export interface Shepherd {
  /** Makes the job's directories; then `ready` follows. */
  openSession(tmpdir: ByteText | undefined, setup: ProcessSetup): void;
  /** Writes below the job's temporary directory, in the order of the calls. Once the job is ending, it does nothing. */
  store(piece: Piece, done: (error?: LaunchError) => void): void;
  spawn(nodeRank: NodeRank, order: SpawnOrder): void;
  /** Asks the ranks to end; `signalled` follows. */
  stop(signal: StopSignal): void;
  relay(signal: RelayedSignal): void;
  kill(first: NodeRank, end: NodeRank): void;
  write(channel: Channel, bytes: Uint8Array): void;
  close(channel: Channel): void;
  /** Allows this many more bytes of output. */
  grant(bytes: number): void;
  own(path: ByteText): void;
  /** Then `removed` and `done` follow. */
  finish(order: FinishOrder): void;
  /** Kills and removes everything, and drops the output; then `done` follows. */
  abandon(): void;
  /** For a shepherd that is stuck in the kernel. No event follows. */
  giveUp(): void;
  usage(): Usage[];
  /** Looks at the ranks that run. Gives nothing if /proc cannot be read. */
  sample(detail: Detail, done: (samples: ReadonlyMap<NodeRank, Sample>) => void): void;
  /** The path of the MPI library that a running rank has loaded. */
  libraryOf(nodeRank: NodeRank): string | undefined;
  /** A running rank and its descendants. */
  pidsOf(nodeRank: NodeRank): number[];
  /** Of the processes that have been reaped. */
  usedBy(nodeRank: NodeRank): ProcUsage | undefined;
  resize(channel: Channel, size: TerminalSize): void;
  /** Sends SIGTERM to the descendants, except for those in these process groups and those that filter output. */
  terminateOutside(groups: readonly number[]): void;
  /** Whether the kernel's OOM killer has struck in the last few seconds. */
  outOfMemory(): boolean;
  /** A path for which its file system has kept the job waiting for a while. */
  stuckOn(): string | undefined;
}

/** What one job looks up in this host's file systems, any of which may never answer. */
export interface Lookups {
  findProgram(
    command: Command,
    env: Environment,
    terms: LookupTerms,
    done: (found: Program | StartError) => void,
  ): void;
  /** Gives those of the paths that are directories in which we may write. */
  findWritable(paths: readonly ByteText[], done: (writable: ByteText[]) => void): void;
  /** `pid` is given if the kernel has said that there is a core. */
  findCoreDump(crash: { pid?: number; cwd: ByteText }, done: (found?: Omit<CoreDump, 'proc'>) => void): void;
  /** The topology that one of these processes would find. */
  findHwlocXml(pids: readonly number[], user: HwlocUser, done: (xml?: ByteText) => void): void;
  /** Undefined for a file that is not there. */
  findChangeTimes(paths: readonly ByteText[], done: (times: (number | undefined)[]) => void): void;
  stuckOn(): string | undefined;
}

export interface HostServices {
  readonly facts: HostFacts;
  /** Those of the login that started the daemon. */
  readonly environment: Environment;
  readonly limits: Limits;
  ownAddresses(): readonly string[];
  findDevices(): HostDevices;
  openLookups(scope: Scope): Lookups;
  openPreload(items: readonly PreloadItem[], scope: Scope): PieceReader;
  openShepherd(marker: string, scope: Scope, processes: ProcessEvents, channels: ChannelEvents): Shepherd;
  endPredecessor(predecessor: Predecessor, done: () => void): void;
  findFreePort(done: (port: number) => void): void;
}
