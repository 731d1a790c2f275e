// A DVM's list of hosts, as `orte-dvm add` and `remove` change it.

import { addressKey } from '../../core/host.ts';
import { foldHosts } from '../../core/hostlist.ts';
import type { Vpid } from '../../core/ids.ts';
import { clip } from '../../core/phrases.ts';
import { UserError } from '../../core/user-error.ts';
import type { DaemonRecord } from '../../hnp/daemon-table.ts';
import type { Hnp } from '../../hnp/hnp.ts';
import { describeCause } from '../../hnp/report.ts';
import { withHosts } from '../../rmaps/added-hosts.ts';
import { onDvm } from '../../rmaps/already-launched.ts';
import { narrow } from '../../rmaps/hosts/narrow.ts';
import { place, slotsByVpid, unlessRefused, whenIdle } from '../../rmaps/index.ts';
import type { HostEntry, HostList, PlacementRequest } from '../../rmaps/request.ts';

export class DvmHosts {
  constructor(
    private readonly hnp: Hnp,
    private placement: PlacementRequest,
  ) {}

  /** A job's request, as it applies to these hosts. */
  narrow(request: PlacementRequest): PlacementRequest {
    return onDvm(request, this.placement);
  }

  slotsByHost(): Map<Vpid, number> {
    const idle = this.hnp.machines().map(whenIdle);
    const oneRank = { lists: [], apps: [{ size: 1, lists: [] }], policy: this.placement.policy };
    const slots = unlessRefused(() => place(this.narrow(oneRank), idle))?.slots ?? [];
    return slotsByVpid(slots);
  }

  /** Jobs that are here already gain them too, unless they named their own hosts. */
  added(entries: readonly HostEntry[]): void {
    this.placement = withHosts(this.placement, entries);
    for (const job of this.hnp.jobs) {
      const placement = withHosts(job.request.placement, entries, (list) => list.alreadyLaunched);
      job.request = { ...job.request, placement };
    }
    this.hnp.schedule();
  }

  /** Resolves with what to tell the user. Hosts that came up stay, even if others failed. */
  add({ entries }: HostList): Promise<string> {
    return new Promise((resolve, reject) =>
      this.hnp.addHosts(entries, (added, failure) => {
        const names = clip(foldHosts([...new Set(added.map(({ address }) => address.name))]));
        if (!failure) return resolve(`added ${names}`);
        const others = added.length > 0 ? [`added only ${names}`] : [];
        reject(new UserError([...describeCause(failure, this.hnp.daemons), ...others].join('\n')));
      }),
    );
  }

  /** Returns what to tell the user. */
  remove(list: HostList): string {
    const { hostChanges, daemons } = this.hnp;
    const members = hostChanges.members();
    const entries = members.flatMap(({ addresses }) => addresses.map((address) => ({ address })));
    const chosen = narrow(list, { origin: 'the DVM', entries, bare: 'all', alreadyLaunched: true });
    const keys = new Set(chosen.entries.map(({ address }) => addressKey(address)));
    const records = members.filter(({ addresses }) =>
      addresses.some((address) => keys.has(addressKey(address))),
    );
    hostChanges.remove(records);
    const name = (some: DaemonRecord[]): string => clip(daemons.nameHosts(some.map(({ vpid }) => vpid)));
    const draining = records.filter((record) => hostChanges.leaving.has(record));
    const gone = records.filter((record) => !hostChanges.leaving.has(record));
    const parts = [
      gone.length > 0 && `removed ${name(gone)}`,
      draining.length > 0 && `draining ${name(draining)}, to be removed when the jobs there have ended`,
    ];
    return parts.filter(Boolean).join('; ');
  }
}
