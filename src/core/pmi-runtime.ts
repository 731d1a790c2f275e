// The seam between a daemon and the PMI servers of one job on it.

import type { ByteText, Environment } from './byte-text.ts';
import type { ProcId, Rank, Vpid } from './ids.ts';
import type { Clock } from './io.ts';
import type { Ranges } from './ranges.ts';
import type { Topology } from './topology.ts';
import type { Trace } from './trace.ts';
import type { Command, World } from './world.ts';

/** Calls match when name and members are equal and each member has made as many such calls before. */
export interface Collective {
  /** Shown to users: "fence", "barrier", "connect". */
  readonly name: string;
  readonly members: Ranges;
}

/** The members on one host are all given the same object. */
export interface Gathered {
  /** What the members brought, in the same order on every host. */
  readonly parts: readonly Uint8Array[];
  /** The same for all members, and never repeated within the job. Counts from 1. */
  readonly serial: number;
}

/** What a spawn's info keys say of where its children go. Each is written as for the option of its name. */
export interface SpawnPlacement {
  readonly hosts?: string;
  readonly hostfile?: ByteText;
  readonly mapBy?: string;
  readonly bindTo?: string;
}

/** `cwd` may be relative to the parent's, or empty; `env` is set over the parent's. */
export interface SpawnApp extends Omit<Command, 'cwdRule'>, SpawnPlacement {
  readonly size: number;
  /** Hosts that the job is to gain first, as for -H and --hostfile. */
  readonly addedHosts?: string;
  readonly addedHostfile?: ByteText;
}

/** A process of any job. */
export interface ProcName {
  /** Its world's name. */
  readonly namespace: string;
  readonly rank: Rank;
}

export interface PublishedName {
  readonly key: string;
  readonly value: Uint8Array;
  readonly publisher: ProcName;
}

/** What only the HNP can answer. */
export type HnpRequest =
  | { readonly kind: 'spawn'; readonly apps: SpawnApp[]; readonly preput: [string, string][] }
  /** Names published `once` queue under their key, and each lookup takes the oldest away. */
  | {
      readonly kind: 'publish';
      readonly names: { key: string; value: Uint8Array }[];
      readonly once?: boolean;
    }
  | { readonly kind: 'lookup'; readonly keys: string[]; readonly wait: boolean; readonly timeoutMs?: number }
  /** A collective that spans jobs. A member with no rank is its whole world. `data` is the caller's addresses. */
  | {
      readonly kind: 'meet';
      readonly name: string;
      readonly members: { readonly namespace: string; readonly rank?: Rank }[];
      readonly data?: Uint8Array;
    }
  | { readonly kind: 'addresses'; readonly owner: ProcName }
  /** No keys means all that the caller published. */
  | { readonly kind: 'unpublish'; readonly keys: string[] };

export type HnpReply =
  | { readonly kind: 'done' }
  /** Every child has started, and `addWorld` has been called here. */
  | { readonly kind: 'spawned'; readonly world: number }
  /** Only those that exist. */
  | { readonly kind: 'found'; readonly names: PublishedName[] }
  | { readonly kind: 'timed-out' }
  | { readonly kind: 'refused'; readonly reason: string };

export type Answer = (reply: HnpReply) => void;

export type ClientEvent =
  /** A process that has initialized fails the job if it exits before it has finalized. */
  | { readonly kind: 'initialized'; readonly pmix?: boolean }
  | { readonly kind: 'finalized' }
  /** It has asked to be told of other processes' deaths. */
  | { readonly kind: 'listening' }
  /** A connection that had initialized has closed without finalizing. */
  | { readonly kind: 'disconnected' }
  | { readonly kind: 'abort'; readonly code: number; readonly message: string }
  /** A library's message for the user. Like any output, it may have to wait for the reader. */
  | { readonly kind: 'help'; readonly text: string; readonly printed: () => void }
  /** Completes "waiting for ..." in orte-ps. Empty when the process no longer waits. */
  | { readonly kind: 'note'; readonly text: string }
  /** Fails the job. The reason completes "rank N on HOST ...". */
  | { readonly kind: 'protocol-error'; readonly reason: string };

export interface PmiRuntime {
  readonly vpid: Vpid;
  readonly topology: Topology;
  /** The job's private directories on this host. */
  readonly tmpDir: ByteText;
  readonly shmDir: ByteText;
  /** On 127.0.0.1. Only connections from the job's own user reach the server. */
  readonly port: number;
  /** PMI-1 and PMI-2 clients are sent to the port, rather than to their descriptor. */
  readonly pmiPort: boolean;
  /** 32 hex digits, the same for all jobs that may connect to each other. */
  readonly transportKey: string;
  readonly clock: Clock;
  readonly trace: Trace;
  hostName(vpid: Vpid): string;
  /** A barrier, or with data an allgather, on the tree. */
  join(proc: ProcId, collective: Collective, data: Uint8Array | null, done: (result: Gathered) => void): void;
  /** Calls `serve` on another daemon that runs processes of this job. */
  fetch(owner: Vpid, request: Uint8Array, done: (reply: Uint8Array) => void): void;
  ask(proc: ProcId, request: HnpRequest, done: (reply: HnpReply) => void): void;
  /** Returns whether the process must wait before it is served, and if so calls `resume` later. */
  holds(proc: ProcId, resume: () => void): boolean;
  /** The host's topology, in the form that this library takes. Undefined leaves the process to find it. */
  shareTopology(proc: ProcId, user: HwlocUser, done: (value?: ByteText) => void): void;
  report(proc: ProcId, event: ClientEvent): void;
  /** Has a file or tree of ours removed when the job ends, however it ends. */
  removeAtEnd(path: ByteText): void;
}

export type HwlocUser = 'openmpi' | 'mpich';

export interface ClientSocket {
  write(bytes: Uint8Array): void;
  close(): void;
}

export interface ClientHandler {
  data(bytes: Uint8Array): void;
  closed(): void;
}

/** The descriptor on which every rank inherits its PMI socket. */
export const PMI_FD = 3;

export interface WireUpEnvironment {
  readonly shared: Environment;
  of(rank: Rank): Environment;
}

export interface PmiServer {
  /** Called for every world of the job, in order, whether or not it has ranks here. */
  addWorld(world: World): void;
  /** What to set over `given`, the environment that the app's ranks would otherwise have. */
  environment(world: World, given: Environment): WireUpEnvironment;
  /** A process first wrote to its PMI_FD or, with no `proc`, someone connected to the port. */
  connect(socket: ClientSocket, proc?: ProcId): ClientHandler;
  serve(request: Uint8Array, reply: (bytes: Uint8Array) => void): void;
  /** A local process has exited, or will never start. */
  procEnded(proc: ProcId): void;
  /** ULFM: these processes of any host have died, and the job goes on. */
  procsLost(procs: Ranges): void;
}
