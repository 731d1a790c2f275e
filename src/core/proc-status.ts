// What a daemon says about its part of a running job.

import type { ProcId } from './ids.ts';
import type { OutputSource } from './output.ts';
import type { Collective } from './pmi-runtime.ts';
import type { Ranges } from './ranges.ts';

export type ProcPhase = 'starting' | 'running' | 'initialized' | 'finalized' | 'ended';

/** How much a look at a job finds out. Each adds to the one before, and takes longer. */
export type Detail = 'state' | 'usage' | 'stacks';

/**
 * What a rank's processes are doing. One that is `blocked` waits for a disk or a file system, one that is `traced`
 * has been stopped by a debugger, and one that is `held` waits in MPI_Init for --stop-in-init to be released.
 */
export type ProcState =
  | 'starting'
  | 'running'
  | 'sleeping'
  | 'blocked'
  | 'stopped'
  | 'traced'
  | 'held'
  | 'exited'
  | 'unreachable'
  | 'lost';

/** What /proc shows of a rank, with its descendants. */
export interface Sample {
  readonly state: ProcState;
  /** The path and pid of its program, which behind a wrapper is not the rank itself. */
  readonly program?: string;
  readonly programPid?: number;
  /** Of one CPU. */
  readonly cpuPercent?: number;
  readonly rssBytes?: number;
  readonly stack?: string;
}

export interface ProcStatus extends Sample {
  readonly proc: ProcId;
  readonly pid?: number;
  readonly phase: ProcPhase;
  /** What its library says that it waits for. */
  readonly note?: string;
  /** Since its last output, or else since its start. */
  readonly silentSeconds?: number;
  /** For one whose stdin is open: how many bytes of it have been written there. */
  readonly stdinTaken?: number;
}

/** The same, as a user knows the process. */
export type RankStatus = Omit<OutputSource, 'worldSize'> & Omit<ProcStatus, 'proc' | 'stdinTaken'>;

/** What a rank and its descendants used in all. The memory is that of the largest process. */
export interface ProcUsage {
  readonly cpuSeconds: number;
  readonly maxRssBytes: number;
}

export interface CoreDump {
  readonly proc: ProcId;
  /** Completes "it dumped core ...". */
  readonly place: string;
  readonly backtrace?: string;
}

export interface PendingCollective extends Collective {
  readonly sequence: number;
  readonly arrived: Ranges;
  /** One of those brought keys. */
  readonly hasData: boolean;
}

/** A process that a rank started, and that outlived it. */
export interface Straggler {
  readonly pid: number;
  readonly name: string;
  /** It was computing or moving data, or belongs with one that was. */
  readonly busy?: boolean;
}
