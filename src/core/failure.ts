// Why a job did not succeed. These are facts; hnp/report.ts turns them into words.

import type { ProcId, Vpid } from './ids.ts';
import type { LaunchError } from './io.ts';

/** What a daemon can find wrong with one of its processes. */
export type ProcFault =
  | { readonly kind: 'exit'; readonly code: number }
  | { readonly kind: 'signal'; readonly signal: number; readonly outOfMemory: boolean }
  | { readonly kind: 'abort'; readonly code: number; readonly message: string }
  | { readonly kind: 'unfinalized' }
  /** It exited 0, and others wait for it in a collective. */
  | { readonly kind: 'deserted'; readonly collective: string; readonly finalized: boolean }
  | { readonly kind: 'protocol'; readonly reason: string }
  | ({ readonly kind: 'start' } & StartError);

export interface StartError extends LaunchError {
  /** As a shell's: 127 for a program that is missing, 126 for one that cannot run, else 1. */
  readonly status: number;
}

export type ProcFailure = ProcFault & { readonly proc: ProcId; readonly pid?: number };

/** The host cannot run the job, or stopped running it. */
export interface HostFailure extends LaunchError {
  readonly kind: 'host';
  readonly vpid: Vpid;
}

export type Failure =
  | ProcFailure
  | HostFailure
  | ({ readonly kind: 'launch'; readonly vpid: Vpid } & LaunchError)
  | { readonly kind: 'lost'; readonly vpid: Vpid; readonly reason: string }
  | { readonly kind: 'refused'; readonly reason: string }
  | { readonly kind: 'timeout'; readonly seconds: number }
  | Interruption;

export type StopSignal = 'SIGINT' | 'SIGTERM' | 'SIGHUP' | 'SIGQUIT';
export type RelayedSignal = 'SIGUSR1' | 'SIGUSR2' | 'SIGSTOP' | 'SIGCONT';

/** What mpirun's own surroundings can do to a job. */
export type Interruption =
  | { readonly kind: 'interrupted'; readonly signal: StopSignal }
  | { readonly kind: 'reader-gone' }
  | { readonly kind: 'io'; readonly reason: string };
