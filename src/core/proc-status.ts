// What a daemon says about its part of a running job.

import type { ProcId } from './ids.ts';
import type { Collective } from './pmi-runtime.ts';
import type { Ranges } from './ranges.ts';

export type ProcPhase = 'starting' | 'running' | 'initialized' | 'finalized' | 'ended';

export interface ProcStatus {
  readonly proc: ProcId;
  readonly pid?: number;
  readonly phase: ProcPhase;
  /** What its library says that it waits for. */
  readonly note?: string;
  readonly stack?: string;
  /** For one whose stdin is open: how many bytes of it have been written there. */
  readonly stdinTaken?: number;
}

export interface PendingCollective extends Collective {
  readonly sequence: number;
  readonly arrived: Ranges;
}

/** A process that a rank started, and that outlived it. */
export interface Straggler {
  readonly pid: number;
  readonly name: string;
  /** It was computing or moving data, or belongs with one that was. */
  readonly busy?: boolean;
}
