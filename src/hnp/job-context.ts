// What the parts of one job in the HNP have in common, and what they need of the HNP.

import type { LaunchFailures } from '../core/failure.ts';
import type { JobId } from '../core/ids.ts';
import type { Collective } from '../core/pmi-runtime.ts';
import type { PieceReader, PreloadItem } from '../core/preload.ts';
import type { Scope } from '../core/scope.ts';
import type { Trace, TraceLevels } from '../core/trace.ts';
import type { HostEntry, Machine } from '../rmaps/request.ts';
import type { Router } from '../routed/router.ts';
import type { JobUpdate, Outcome } from './client-protocol.ts';
import type { Connections } from './connections.ts';
import type { DaemonTable } from './daemon-table.ts';
import type { HostChanges } from './host-changes.ts';
import type { LostHosts } from './lost-hosts.ts';
import type { NameService } from './name-service.ts';
import type { JobRequest } from './request.ts';
import type { StdinSource } from './stdin-source.ts';

export interface HnpServices {
  readonly router: Router;
  readonly daemons: DaemonTable;
  readonly lostHosts: LostHosts;
  readonly hostChanges: HostChanges;
  readonly names: NameService;
  readonly connections: Connections;
  readonly transportKey: string;
  readonly isPersistent: boolean;
  readonly deadAfterMs: number;
  addHosts(entries: readonly HostEntry[], done: (added: HostEntry[], failure?: LaunchFailures) => void): void;
  /** The hosts that take new ranks, each with the load that it has now. */
  machines(request: JobRequest): Machine[];
  /** Soon tries to map the jobs that are queued. */
  schedule(): void;
  nextJobId(): JobId;
  randomHex(bytes: number): string;
  ownAddresses(): readonly string[];
  openPreload(items: readonly PreloadItem[], scope: Scope): PieceReader;
  stalledCollectives(id: JobId): Collective[];
  /** end_job has been sent, and no restart can follow. */
  lastAttemptEnding(): void;
}

export interface JobContext {
  readonly hnp: HnpServices;
  /** It is replaced when hosts are added. */
  request: JobRequest;
  readonly levels: TraceLevels;
  readonly trace: Trace;
  readonly clock: Scope;
  readonly stdin: StdinSource;
  /** To the job's mpirun. */
  emit(event: JobUpdate): void;
  finished(outcome: Outcome): void;
}
