// Why a job did not succeed. These are facts; hnp/report.ts turns them into words.

import type { ProcId, Vpid } from './ids.ts';
import type { LaunchError } from './io.ts';

/** What a daemon can find wrong with one of its processes. */
export type ProcFault =
  | { readonly kind: 'exit'; readonly code: number }
  | { readonly kind: 'signal'; readonly signal: number; readonly outOfMemory: boolean }
  | { readonly kind: 'abort'; readonly code: number; readonly message: string }
  | { readonly kind: 'unfinalized' }
  /** Its MPI program ended without finalizing, while a wrapper around that ran on. */
  | { readonly kind: 'disconnected' }
  /** It exited 0, and others wait for it in a collective. */
  | { readonly kind: 'exited-without-sync'; readonly collective: string; readonly finalized: boolean }
  /** `other` is a rank of its world, as a user reads it. */
  | {
      readonly kind: 'mixed-libraries';
      readonly library: string;
      readonly other: string;
      readonly otherLibrary: string;
    }
  | { readonly kind: 'protocol'; readonly reason: string }
  | ({ readonly kind: 'start' } & StartError);

export interface StartError extends LaunchError {
  /** As a shell's: 127 for a program that is missing, 126 for one that cannot run, else 1. */
  readonly status: number;
}

export type ProcFailure = ProcFault & {
  readonly proc: ProcId;
  readonly pid?: number;
  /** It had left MPI in good order by then, so no peer waits for it. */
  readonly afterFinalize?: boolean;
};

/** The host cannot run the job, or stopped running it. */
export interface HostFailure extends LaunchError {
  readonly kind: 'host';
  readonly vpid: Vpid;
}

/** A bug of ours, in the handling of this job. */
export interface InternalFailure {
  readonly kind: 'internal';
  readonly vpid: Vpid;
  readonly stack: string;
}

/** The link to its daemon has closed, and with it the way to every daemon below. */
export interface HostLoss {
  readonly kind: 'lost';
  readonly vpid: Vpid;
  readonly reason: string;
}

/** The hosts on which no daemon could be started, in the order that they failed. */
export interface LaunchFailures {
  readonly kind: 'launch';
  readonly hosts: readonly (LaunchError & { readonly vpid: Vpid })[];
  /** Those that had yet to answer when we stopped waiting. */
  readonly silent: readonly Vpid[];
}

export type Failure =
  | ProcFailure
  | HostFailure
  | InternalFailure
  /** The ranks succeeded, but descendants that were still at work had to be killed. */
  | { readonly kind: 'cut-short' }
  /** Another job of the DVM failed while this one was connected to it. */
  | { readonly kind: 'partner-failed' }
  | LaunchFailures
  | HostLoss
  | { readonly kind: 'refused'; readonly reason: string }
  | { readonly kind: 'timeout'; readonly seconds: number }
  /** No rank has written output or touched its heartbeat file for this long. */
  | { readonly kind: 'stalled'; readonly seconds: number }
  /** A restart was due after `cause`, but the hosts that are left cannot hold the job. */
  | { readonly kind: 'no-room'; readonly cause: Failure; readonly reason: string }
  | Interruption;

export type StopSignal = 'SIGINT' | 'SIGTERM' | 'SIGHUP' | 'SIGQUIT';
export type RelayedSignal = 'SIGUSR1' | 'SIGUSR2' | 'SIGSTOP' | 'SIGCONT';

/** What can happen to mpirun itself, and so ends its job. */
export type Interruption =
  | { readonly kind: 'interrupted'; readonly signal: StopSignal }
  | { readonly kind: 'reader-gone' }
  | { readonly kind: 'io'; readonly reason: string };

const SIGABRT = 6;
const SIGPIPE = 13;
/** A shell that wraps a program passes on its death by signal N as the exit code 128 + N. */
export const SHELL_SIGNAL_BASE = 128;
const LAST_SIGNAL = 31;

/**
 * How likely a failure is to be a mere reaction to another. When a rank dies, its peers' libraries abort or get
 * SIGPIPE (2), and their own code may exit or call abort() (1). Nothing that a peer does makes a rank crash, get
 * killed or lose its host (0). Of the failures that came before our signal, the lowest is the cause.
 */
export function reactionLevel(failure: Failure): number {
  const levelOfSignal = (signal: number): number => (signal === SIGPIPE ? 2 : signal === SIGABRT ? 1 : 0);
  switch (failure.kind) {
    case 'abort':
      return 2;
    case 'exit': {
      const signal = failure.code - SHELL_SIGNAL_BASE;
      return signal > 0 && signal <= LAST_SIGNAL ? levelOfSignal(signal) : 1;
    }
    case 'signal':
      return levelOfSignal(failure.signal);
    case 'unfinalized':
    case 'disconnected':
    case 'protocol':
    case 'stalled':
      return 1;
    default:
      return 0;
  }
}
