// A job's account: what happened, when, and what each rank used. --report-file writes it, and --stats sums it up.
// Fields may be added to this JSON, and none may go.

import type { Failure } from './failure.ts';

export interface CauseRecord {
  readonly kind: Failure['kind'];
  readonly message: string;
  /** Worlds count from 1 here, as in the tags of output. */
  readonly job?: number;
  readonly rank?: number;
  readonly host?: string;
}

export interface RankRecord {
  readonly job: number;
  readonly rank: number;
  readonly host: string;
  /** As a shell gives it. Each of these is null where it is not known, as on a lost host. */
  readonly exit: number | null;
  readonly signal: number | null;
  readonly cpuSeconds: number | null;
  readonly maxRssBytes: number | null;
}

export interface AttemptRecord {
  readonly attempt: number;
  readonly size: number;
  /** Folded. */
  readonly hosts: string;
  readonly seconds: number;
  readonly cause: CauseRecord | null;
}

export interface Account {
  readonly cause: CauseRecord | null;
  readonly seconds: Readonly<Record<'launch' | 'run' | 'teardown', number>>;
  readonly attempts: readonly AttemptRecord[];
  /** Those of the last attempt. */
  readonly ranks: readonly RankRecord[];
}
