// What a running job's host has to be looked at for from time to time: new shared memory, MPI programs that
// have died behind their wrappers, and the OOM killer.

import type { Cancel, Clock } from '../core/io.ts';
import { oomKillCount, readProcess, reread, type ProcessEntry } from './processes.ts';
import type { Segments } from './segments.ts';
import type { NodeRank } from './host-services.ts';

/** Libraries make their segments as they start. Later, looking seldom keeps us off the ranks' cores. */
const FIRST_INTERVAL_MS = 25;
const LONGEST_INTERVAL_MS = 500;
const INTERVAL_GROWTH = 1.1;
/** An OOM kill older than two of these is not the reason for a death now. */
const OOM_SAMPLE_MS = 10_000;

export class JobWatch {
  /** By rank: the process that last used its PMI descriptor, if that is not the rank itself. */
  private readonly clients = new Map<NodeRank, ProcessEntry | undefined>();
  private intervalMs = FIRST_INTERVAL_MS;
  private cancelTimer: Cancel;
  private looksSinceChange = 0;
  private oomKills = { earlier: oomKillCount(), later: undefined as number | undefined, at: 0 };

  constructor(
    private readonly clock: Clock,
    private readonly segments: Segments,
    private readonly clientGone: (nodeRank: NodeRank) => void,
  ) {
    this.cancelTimer = clock.after(this.intervalMs, () => this.look());
  }

  stop(): void {
    this.cancelTimer();
  }

  watchClient(nodeRank: NodeRank, pid: number): void {
    this.clients.set(nodeRank, readProcess(pid));
  }

  forgetClient(nodeRank: NodeRank): void {
    this.clients.delete(nodeRank);
  }

  checkClients(): void {
    for (const [nodeRank, client] of this.clients) {
      if (client && reread(client)?.exiting === false) continue;
      this.clients.delete(nodeRank);
      this.clientGone(nodeRank);
    }
  }

  /** Output shows that a rank has got somewhere, and someone who reads it may kill the rank next. */
  sawOutput(): void {
    if (this.segments.hasNewFiles) this.searchAfresh();
  }

  /** Whether the kernel's OOM killer has struck in the last few seconds. */
  get outOfMemory(): boolean {
    return oomKillCount() > this.oomKills.earlier;
  }

  private searchAfresh(): void {
    this.looksSinceChange = 0;
    this.segments.search();
  }

  private look(): void {
    this.intervalMs = Math.min(this.intervalMs * INTERVAL_GROWTH, LONGEST_INTERVAL_MS);
    this.cancelTimer = this.clock.after(this.intervalMs, () => this.look());
    this.checkClients();
    this.sampleOomKills();
    this.looksSinceChange++;
    // A file that the job has not mapped is probably someone else's, so the searches for it grow rarer.
    const isDue = Number.isInteger(Math.log2(this.looksSinceChange));
    if (this.segments.hasNewFiles || this.segments.hasNewSysv) this.searchAfresh();
    else if (this.segments.hasUnsettled && isDue) this.segments.search();
  }

  private sampleOomKills(): void {
    const { earlier, later = earlier, at } = this.oomKills;
    const now = this.clock.now();
    if (now - at >= OOM_SAMPLE_MS) this.oomKills = { earlier: later, later: oomKillCount(), at: now };
  }
}
