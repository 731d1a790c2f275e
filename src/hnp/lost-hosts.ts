// Hosts that were lost: it launches their daemons again until they are back, and knows when each is fenced.
// A host is fenced once no rank of its lost daemon can still be running. Either a new daemon there has made
// sure of that, or so much time has passed that the old one must have given its parent up and killed them.

import type { HostLoss } from '../core/failure.ts';
import type { Vpid } from '../core/ids.ts';
import type { Cancel, Clock } from '../core/io.ts';
import { longestPatienceMs } from '../routed/heartbeat.ts';
import type { DaemonRecord, DaemonTable } from './daemon-table.ts';

/** From a daemon's giving up to the death of its ranks. */
const KILL_MS = 1000;
const FIRST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 10_000;
/** Sites ban an address that is turned away too often. */
const LONGEST_PAUSE_IF_REFUSED_MS = 300_000;

export interface Absence {
  /** That of the daemon itself, or of the one that it was reached through. A host that only moves has none. */
  readonly loss?: HostLoss;
  readonly lostVpid: Vpid;
  /** Those of the jobs that it had. */
  readonly markers: readonly string[];
  failedTries: number;
  cancelPause?: Cancel;
}

export class LostHosts {
  /** By the vpid of the host's latest record. */
  readonly absences = new Map<Vpid, Absence>();
  /** With the time by which each is fenced at the latest. */
  private readonly unfenced = new Map<Vpid, number>();
  private readonly returnedAt = new Map<Vpid, number>();

  constructor(
    private readonly daemons: DaemonTable,
    private readonly clock: Clock,
    private readonly deadAfterMs: number,
    private readonly returned: (record: DaemonRecord) => void,
  ) {}

  /** Whether some host's first new launch is still under way. */
  get isExpectingHosts(): boolean {
    return [...this.absences.values()].some(({ failedTries }) => failedTries === 0);
  }

  /** The most that is left to wait; 0 for a host that is fenced. */
  fenceMsOf(vpid: Vpid): number {
    return Math.max(0, (this.unfenced.get(vpid) ?? 0) - this.clock.now());
  }

  /** Each daemon gives up its parent in turn, and at worst one after the other. */
  awaitFences(subtree: readonly Vpid[], silentMs: number): void {
    const start = this.clock.now() - silentMs;
    for (const vpid of subtree) {
      const { parent } = this.daemons.get(vpid);
      const parentGone = vpid === subtree[0] ? start : (this.unfenced.get(parent) ?? start);
      this.unfenced.set(vpid, parentGone + longestPatienceMs(this.deadAfterMs) + KILL_MS);
    }
  }

  find(vpid: Vpid): Absence | undefined {
    return this.absences.get(vpid);
  }

  takeBack(vpid: Vpid, loss?: HostLoss, markers: readonly string[] = []): void {
    const absence: Absence = { loss, markers, lostVpid: vpid, failedTries: 0 };
    this.absences.set(vpid, absence);
    // A daemon that dies as soon as it is up must not be launched in a tight loop.
    const upMs = this.clock.now() - (this.returnedAt.get(vpid) ?? -Infinity);
    this.returnedAt.delete(vpid);
    absence.cancelPause = this.clock.after(Math.max(0, FIRST_PAUSE_MS - upMs), () => this.tryNow(vpid));
  }

  /** Returns the record that is being launched. */
  tryNow(vpid: Vpid): DaemonRecord {
    const absence = this.absences.get(vpid);
    this.forget(vpid);
    const record = this.daemons.takeBack(vpid, absence?.markers);
    if (absence) this.absences.set(record.vpid, { ...absence, cancelPause: undefined });
    return record;
  }

  forget(vpid: Vpid): void {
    this.absences.get(vpid)?.cancelPause?.();
    this.absences.delete(vpid);
  }

  stop(): void {
    for (const vpid of this.absences.keys()) this.forget(vpid);
  }

  /** Call whenever the daemon table has changed. */
  review(): void {
    for (const [vpid, absence] of this.absences) {
      const record = this.daemons.get(vpid);
      if (absence.cancelPause || record.state === 'launching') continue;
      if (record.state === 'lost') this.tryLater(record, absence);
      else this.welcomeBack(record, absence);
    }
  }

  private tryLater({ vpid, error }: DaemonRecord, absence: Absence): void {
    const longest = error?.isUnreachable ? LONGEST_PAUSE_MS : LONGEST_PAUSE_IF_REFUSED_MS;
    const pause = Math.min(longest, FIRST_PAUSE_MS * 2 ** absence.failedTries);
    absence.failedTries++;
    absence.cancelPause = this.clock.after(pause, () => this.tryNow(vpid));
  }

  private welcomeBack(record: DaemonRecord, { lostVpid, loss }: Absence): void {
    this.absences.delete(record.vpid);
    this.returnedAt.set(record.vpid, this.clock.now());
    // The name may now lead to another machine, as that of a pod does.
    if (record.facts?.machineId === record.predecessor?.machineId) this.unfenced.delete(lostVpid);
    if (loss) this.returned(record);
  }
}
