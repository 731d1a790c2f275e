// What odls needs from the host that it runs on. odls/node-site.ts is the real one.

import type { ByteText, Environment } from '../core/byte-text.ts';
import type { RelayedSignal, StartError, StopSignal } from '../core/failure.ts';
import type { HostFacts } from '../core/host-facts.ts';
import type { LaunchError } from '../core/io.ts';
import type { Straggler } from '../core/proc-status.ts';
import type { Trace } from '../core/trace.ts';
import type { Command } from '../core/world.ts';

/** A process's place among those that a job has on this host, in the order they start. */
export type Slot = number;

/** One of a process's descriptors, or a connection to the job's port. */
export type Channel = number;
const CHANNEL_KINDS = ['stdin', 'stdout', 'stderr', 'pmi', 'connection'] as const;
export type ChannelKind = (typeof CHANNEL_KINDS)[number];

export const channelOf = (slot: Slot, kind: ChannelKind): Channel =>
  slot * CHANNEL_KINDS.length + CHANNEL_KINDS.indexOf(kind);
export const slotOf = (channel: Channel): Slot => Math.floor(channel / CHANNEL_KINDS.length);
export const kindOf = (channel: Channel): ChannelKind => CHANNEL_KINDS[channel % CHANNEL_KINDS.length]!;

export interface Executable {
  readonly cwd: ByteText;
  readonly path: ByteText;
  readonly argv: readonly ByteText[];
}

export interface SpawnOrder {
  readonly executable: Executable;
  /** The same object for all ranks of an app, so that it is sent once. */
  readonly sharedEnv: Environment;
  readonly ownEnv: Environment;
  readonly cpus: string | null;
  readonly pty: boolean;
  readonly stdin: boolean;
}

export interface Session {
  readonly port: number;
  readonly tmpDir: string;
  readonly shmDir: string;
}

export interface ProcessEvents {
  /** The job's directories exist and its port is open. */
  ready(session: Session): void;
  started(slot: Slot, pid: number): void;
  notStarted(slot: Slot, error: StartError): void;
  exited(slot: Slot, code: number, signal: number): void;
  /** Nothing is left of the first `slots` processes, not even a descendant. */
  empty(slots: number): void;
  /** This host cannot go on with the job. */
  broken(error: LaunchError): void;
  /** The last event: output has been delivered and files removed. */
  done(): void;
}

export interface ChannelEvents {
  /** Someone connected to the port, and is the job's own user. */
  connected(channel: Channel): void;
  data(channel: Channel, bytes: Uint8Array): void;
  wrote(channel: Channel, count: number): void;
  closed(channel: Channel): void;
}

/** The keeper of one job's processes and files. If the daemon dies, it ends and removes them all. */
export interface Shepherd {
  spawn(slot: Slot, order: SpawnOrder): void;
  signal(
    signal: StopSignal | RelayedSignal | 'SIGKILL',
    wholeGroup: boolean,
    slots?: [first: Slot, end: Slot],
  ): void;
  write(channel: Channel, bytes: Uint8Array): void;
  close(channel: Channel): void;
  /** Allows this many more bytes of output. */
  grant(bytes: number): void;
  own(path: string): void;
  /** Kills what is left, or else leaves it running; then `done` follows. */
  finish(kill: boolean): void;
  /** Kills and removes everything, and drops the output; then `done` follows. */
  abandon(): void;
  stragglers(): Straggler[];
  /** Sends SIGTERM to every descendant that is not in one of these process groups. */
  terminateOutside(groups: readonly number[]): void;
  /** Whether the kernel's OOM killer has struck in the last few seconds. */
  outOfMemory(): boolean;
}

export interface Site {
  readonly facts: HostFacts;
  /** That of the login that started the daemon. */
  readonly environment: Environment;
  findProgram(command: Command, env: Environment): Executable | StartError;
  probeHints(program: ByteText, env: Environment, trace: Trace): Environment;
  openShepherd(
    marker: string,
    tmpdir: ByteText | undefined,
    processes: ProcessEvents,
    channels: ChannelEvents,
  ): Shepherd;
  findFreePort(done: (port: number) => void): void;
  readStacks(pids: readonly number[], done: (stacks: string[]) => void): void;
}
