// Hosts that are added while the tree serves, by orte-dvm or by a spawn, and hosts that are removed.

import type { LaunchFailures } from '../core/failure.ts';
import { addressKey, type HostAddress } from '../core/host.ts';
import { HNP_VPID, type Vpid } from '../core/ids.ts';
import { isInTree, type DaemonRecord, type DaemonTable } from './daemon-table.ts';
import type { LostHosts } from './lost-hosts.ts';

interface Addition {
  readonly records: readonly DaemonRecord[];
  done(failure?: LaunchFailures): void;
}

export class HostChanges {
  /** They take no new ranks, and go once no job uses them. */
  readonly leaving = new Set<DaemonRecord>();
  private readonly additions = new Set<Addition>();

  constructor(
    private readonly daemons: DaemonTable,
    private readonly lostHosts: LostHosts,
    private readonly isInUse: (vpid: Vpid) => boolean,
  ) {}

  /** The hosts that belong to the tree, whether or not they are up. */
  members(): DaemonRecord[] {
    return this.daemons.records.filter(
      ({ state, addresses }) => addresses.length > 0 && !['twin', 'replaced', 'removed'].includes(state),
    );
  }

  /** Calls back once each host is up or has failed. One that is leaving stays, and one that is lost is tried now. */
  add(addresses: readonly HostAddress[], done: Addition['done']): void {
    const known = new Map(
      this.members().flatMap((record) => record.addresses.map((address) => [addressKey(address), record])),
    );
    const records = addresses.map(
      (address) => this.revive(known.get(addressKey(address))) ?? this.daemons.add(address),
    );
    this.additions.add({ records, done });
    this.review();
  }

  remove(records: readonly DaemonRecord[]): void {
    for (const record of records) this.leaving.add(record);
    for (const { vpid } of records) this.daemons.drain(vpid);
    this.review();
  }

  /** Call whenever the daemon table has changed, or a job has let go of its hosts. */
  review(): void {
    for (const addition of this.additions) {
      if (addition.records.some(({ state }) => state === 'launching')) continue;
      this.additions.delete(addition);
      addition.done(this.dropFailed(addition.records));
    }
    for (const record of this.leaving) {
      if (record.state === 'launching' || (isInTree(record) && this.isInUse(record.vpid))) continue;
      this.leaving.delete(record);
      this.dismiss(record);
    }
  }

  private revive(record?: DaemonRecord): DaemonRecord | undefined {
    if (!record) return undefined;
    if (this.leaving.delete(record) && record.state === 'draining') this.daemons.undrain(record.vpid);
    return record.state === 'lost' ? this.lostHosts.tryNow(record.vpid) : record;
  }

  /** A host that was lost is still tried from time to time, but one that never belonged is forgotten. */
  private dropFailed(records: readonly DaemonRecord[]): LaunchFailures | undefined {
    const failed = records.filter(({ state, facts }) => state === 'lost' && !facts);
    for (const { vpid } of failed) if (!this.lostHosts.find(vpid)) this.daemons.remove(vpid);
    const hosts = failed.flatMap(({ vpid, error }) => (error ? { vpid, ...error } : []));
    return hosts.length > 0 ? { kind: 'launch', hosts, silent: [] } : undefined;
  }

  private dismiss(record: DaemonRecord): void {
    const { daemons, lostHosts } = this;
    // The HNP's own daemon must stay, but no list of hosts leads to it any more.
    if (record.vpid === HNP_VPID) {
      record.addresses.length = 0;
      return daemons.undrain(HNP_VPID);
    }
    lostHosts.forget(record.vpid);
    for (const vpid of daemons.remove(record.vpid)) lostHosts.takeBack(vpid);
  }
}
