// What passes between the HNP and the mpirun that a job belongs to. It is plain data, because with
// persistent daemons they are different processes.

import type { Account } from '../core/account.ts';
import type { Interruption, RelayedSignal } from '../core/failure.ts';
import type { JobId } from '../core/ids.ts';
import type { OutputSource, StreamName } from '../core/output.ts';
import type { RankStatus } from '../core/proc-status.ts';
import type { TerminalSize } from '../core/process-setup.ts';
import type { Topic } from '../core/trace.ts';

export interface TraceLine {
  readonly topic: Topic;
  readonly text: string;
  readonly host: string;
  /** ORTE's `[host:pid] [[family,0],vpid] `, or empty for a line that has none. */
  readonly prefix: string;
}

export interface Outcome {
  readonly status: number;
  /** Whole lines for stderr; empty if there is nothing to say. */
  readonly report: string;
  /** The rank that failed first. */
  readonly culprit?: OutputSource;
  /** If the job `measures`. */
  readonly account?: Account;
}

export type JobUpdate =
  /** The output that follows is of this attempt, counted from 0. */
  | {
      readonly type: 'restart';
      readonly attempt: number;
      readonly report: string;
      readonly culprit?: OutputSource;
    }
  | { readonly type: 'world'; readonly index: number; readonly size: number }
  /** Answer with `consumed` once it has been written. */
  | {
      readonly type: 'output';
      readonly job: JobId;
      readonly cost: number;
      readonly chunks: [OutputSource, StreamName, Uint8Array, topic?: string][];
    }
  | { readonly type: 'print'; readonly stream: StreamName; readonly text: string }
  /** The launcher's own remark, which --quiet hides. */
  | { readonly type: 'notice'; readonly text: string }
  /** What the job has yet to start for; empty once it has. */
  | { readonly type: 'waiting'; readonly text: string }
  | ({ readonly type: 'trace' } & TraceLine)
  /** Send this many more bytes of stdin. */
  | { readonly type: 'want_input'; readonly bytes: number }
  /** The first world's ranks, once they wait in MPI_Init or have had time to. */
  | { readonly type: 'held'; readonly ranks: RankStatus[] }
  /** The ranks have been stopped. */
  | { readonly type: 'suspended' }
  /** The job is being ended, and a reader that blocks may keep it only for the grace period. */
  | { readonly type: 'hurry' }
  | ({ readonly type: 'finished' } & Outcome);

export type JobCommand =
  | { readonly type: 'consumed'; readonly job: JobId; readonly cost: number }
  | { readonly type: 'input'; readonly bytes: Uint8Array | null }
  | { readonly type: 'interrupt'; readonly cause: Interruption }
  | { readonly type: 'kill' }
  | { readonly type: 'release' }
  | { readonly type: 'resize'; readonly size: TerminalSize }
  | { readonly type: 'relay'; readonly signal: RelayedSignal }
  /** mpirun has gone: kill the job, and drop its output. */
  | { readonly type: 'detach' };
