// Sends a job's files down the tree to some hosts: once over each link, and no faster than the slowest host stores
// them, so that a file of any size takes a window's worth of memory.

import type { JobId, Vpid } from '../core/ids.ts';
import { costOfPiece, type PieceReader } from '../core/preload.ts';
import { toRanges, type Ranges } from '../core/ranges.ts';
import type { Of } from '../wire/messages.ts';
import type { JobContext } from './job-context.ts';

const WINDOW = 4 * 1024 * 1024;

export interface PreloadTarget {
  readonly id: JobId;
  readonly isRunning: boolean;
  readonly job: JobContext;
}

export class PreloadSender {
  private readonly stored = new Map<Vpid, number>();
  private readonly hosts: Ranges;
  private readonly route: Ranges;
  private readonly read: PieceReader;
  private sent = 0;
  /** The least that any host has stored, and how many hosts are that far behind. */
  private slowest: { total: number; count: number };
  private state: 'idle' | 'reading' | 'over' = 'idle';

  constructor(
    private readonly attempt: PreloadTarget,
    vpids: readonly Vpid[],
    private readonly failed: (reason: string) => void,
  ) {
    const { hnp, request, clock } = attempt.job;
    for (const vpid of vpids) this.stored.set(vpid, 0);
    this.slowest = { total: 0, count: vpids.length };
    this.hosts = toRanges(vpids);
    this.route = hnp.daemons.withAncestors(vpids);
    this.read = hnp.openPreload(request.preload, clock);
    this.sendMore();
  }

  hostStored({ vpid, total }: Of<'preload_stored'>): void {
    const before = this.stored.get(vpid);
    if (before === undefined) return;
    this.stored.set(vpid, total);
    if (before === this.slowest.total) this.slowest.count--;
    if (this.slowest.count > 0) return;
    const totals = [...this.stored.values()];
    const least = totals.reduce((a, b) => Math.min(a, b));
    this.slowest = { total: least, count: totals.filter((each) => each === least).length };
    this.sendMore();
  }

  private sendMore(): void {
    if (this.state !== 'idle' || this.sent - this.slowest.total >= WINDOW) return;
    this.state = 'reading';
    this.read((next) => {
      const { id: job, isRunning, job: context } = this.attempt;
      this.state = 'over';
      if (!isRunning) return;
      if (next !== 'end' && 'reason' in next) return this.failed(next.reason);
      const piece = next === 'end' ? undefined : next;
      context.hnp.router.xcast(this.route, { type: 'preload', job, hosts: this.hosts, piece });
      if (!piece) return;
      this.sent += costOfPiece(piece);
      this.state = 'idle';
      this.sendMore();
    });
  }
}
