// What is said on the control socket of a running mpirun or DVM. The socket is in a directory that only
// its owner can enter, which is all the authentication that it needs.

import type { Socket } from 'node:net';
import type { ByteText } from '../../core/byte-text.ts';
import { nodeClock } from '../../core/node-clock.ts';
import type { Detail } from '../../core/proc-status.ts';
import type { TraceLevels } from '../../core/trace.ts';
import type { JobRequest } from '../../hnp/request.ts';
import type { JobCommand, JobUpdate } from '../../hnp/client-protocol.ts';
import type { JobStatus } from '../../hnp/status.ts';
import type { HostList } from '../../rmaps/request.ts';
import { Link } from '../../routed/link.ts';
import { toByteStream } from '../../routed/node-stream.ts';
import { decode, encode } from '../../wire/codec.ts';
import { CONTROL } from '../../wire/frames.ts';
import type { OutputTerms } from '../terminal/job-output.ts';

/** Not under TMPDIR, which differs from shell to shell and may be too long for a socket's address. */
export const CONTROL_ROOT = '/tmp';
/** mpirun opens its socket only after this long, which spares the shortest jobs its cost. */
export const CONTROL_DELAY_MS = 100;
/** How often a process makes sure that its socket is still there. */
export const SOCKET_CHECK_MS = 1000;

export interface JobReport extends Partial<JobStatus> {
  /** On a DVM. */
  readonly id?: number;
  /** The value of ORTE_JOB in its ranks. */
  readonly marker?: string;
  readonly command: string;
  readonly seconds: number;
  /** That of its mpirun, unless it is detached. */
  readonly pid?: number;
  /** Where a detached job's stdout goes. */
  readonly output?: string;
  /** Those that it has ranks on. */
  readonly hosts: string[];
  readonly state: 'launching' | 'queued' | 'running' | 'finishing' | 'stopping';
  readonly waitingFor?: string;
}

export interface EndedJob {
  readonly id: number;
  readonly command: string;
  readonly status: number;
  /** How long it was on the DVM. */
  readonly seconds: number;
}

export interface HeadReport {
  readonly pid: number;
  readonly seconds: number;
  /** Set where only this host's ranks are known, and `pid` is their daemon's. */
  readonly isDaemon?: true;
  /** The DVM's name, if this is one. */
  readonly dvm?: string;
  /** The path of the DVM's log, if it could be opened. */
  readonly log?: string;
  readonly hosts: {
    readonly name: string;
    readonly state: string;
    readonly pid?: number;
    readonly ranks: number;
    /** On a DVM. */
    readonly freeSlots?: number;
    /** Why it was lost. */
    readonly reason?: string;
  }[];
  readonly jobs: JobReport[];
  /** A DVM's last few, oldest first. */
  readonly recent?: EndedJob[];
}

export type Question = Omit<Extract<ToHead, { type: 'describe' }>, 'type'>;

/** A DVM answers each with any number of `print`, and then `finished`. */
export type DvmOrder =
  | { readonly type: 'submit detached'; readonly terms: OutputTerms; readonly directory: ByteText }
  | { readonly type: 'add hosts' | 'remove hosts'; readonly hosts: HostList }
  | { readonly type: 'cancel' | 'wait'; readonly ids: readonly number[] };

export type ToHead =
  /** With `release`, held ranks go on first. A `pid` picks the job of that mpirun from a DVM's. */
  | { readonly type: 'describe'; readonly detail: Detail; readonly pid?: number; readonly release?: boolean }
  | { readonly type: 'stop' }
  /** An order follows only if the `greeting` shows the same build. */
  | { readonly type: 'greet' }
  | { readonly type: 'order'; readonly order: DvmOrder }
  | {
      readonly type: 'submit';
      readonly build: string;
      readonly request: JobRequest;
      readonly levels: TraceLevels;
    }
  | JobCommand;

export type FromHead =
  | { readonly type: 'report'; readonly report: HeadReport }
  | { readonly type: 'greeting'; readonly build: string }
  | JobUpdate;

export interface PeerEvents<In> {
  message(message: In): void;
  closed(): void;
}

export interface Peer<Out> {
  send(message: Out): void;
  /** Calls back once all that was sent is in the kernel's hands, or the peer has gone. */
  whenSent(action: () => void): void;
  close(): void;
}

export function openPeer<In, Out>(socket: Socket, events: PeerEvents<In>): Peer<Out> {
  const link = new Link(toByteStream(socket, socket), nodeClock, {
    message: (bytes) => events.message(decode(bytes) as In),
    closed: () => events.closed(),
  });
  link.open();
  return {
    send: (message) => link.send(CONTROL, encode(message)),
    whenSent(action) {
      if (socket.destroyed) return action();
      socket.once('close', action);
      link.whenFlushed(() => socket.write('', () => action()));
    },
    close: () => link.close('done'),
  };
}
