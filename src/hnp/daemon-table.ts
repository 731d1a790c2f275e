// Launches a daemon on every host, and knows the tree that results: who is whose parent, and who is lost.

import type { Failure } from '../core/failure.ts';
import type { HostFacts } from '../core/host-facts.ts';
import type { HostAddress } from '../core/host.ts';
import { foldHosts } from '../core/hostlist.ts';
import { HNP_VPID, type Vpid } from '../core/ids.ts';
import { obtain } from '../core/keyed.ts';
import { toRanges, type Ranges } from '../core/ranges.ts';
import type { Topology } from '../core/topology.ts';
import type { Router } from '../routed/router.ts';
import type { Of } from '../wire/messages.ts';

export type LaunchMessage = Of<
  'check_in' | 'launch_is_local' | 'launch_progress' | 'launch_failed' | 'daemon_lost'
>;

export interface DaemonRecord {
  readonly vpid: Vpid;
  name: string;
  /** Every name that the user gave for this machine. */
  readonly addresses: HostAddress[];
  /** A `twin` is a second name for a machine that has its daemon already. */
  state: 'planned' | 'launching' | 'up' | 'twin' | 'lost';
  parent: Vpid;
  readonly children: Vpid[];
  stage?: string;
  facts?: HostFacts;
}

export interface DaemonTableEvents {
  launching(record: DaemonRecord): void;
  checkedIn(record: DaemonRecord): void;
  /** Every daemon is up, and has been sent the nidmap. */
  ready(): void;
  launchFailed(failure: Failure): void;
  /** `subtree` includes the daemon itself. */
  lost(failure: Extract<Failure, { kind: 'lost' }>, subtree: Vpid[]): void;
}

/** Other names for this host show when they are resolved, or when their daemon checks in. */
export function isPlainlyHere({ name, user, port }: HostAddress, hostname: string): boolean {
  return [hostname, 'localhost', '127.0.0.1', '::1'].includes(name) && !user && !port;
}

export class DaemonTable {
  readonly records: DaemonRecord[] = [];
  private readonly byMachine = new Map<string, DaemonRecord>();
  /** Clusters have few shapes of host, so each is kept once. */
  private readonly topologies = new Map<string, Topology>();
  private outstanding: number;

  constructor(
    private readonly router: Router,
    hosts: readonly HostAddress[],
    hostname: string,
    private readonly radix: number,
    private readonly events: DaemonTableEvents,
  ) {
    const add = (name: string, addresses: HostAddress[]): void => {
      this.records.push({
        vpid: this.records.length,
        name,
        addresses,
        state: 'planned',
        parent: HNP_VPID,
        children: [],
      });
    };
    add(hostname, []);
    for (const host of hosts) {
      if (isPlainlyHere(host, hostname)) this.get(HNP_VPID).addresses.push(host);
      else add(host.name, [host]);
    }
    this.outstanding = this.records.length;
  }

  get isReady(): boolean {
    return this.outstanding === 0;
  }

  get(vpid: Vpid): DaemonRecord {
    return this.records[vpid]!;
  }

  up(): DaemonRecord[] {
    return this.records.filter(({ state }) => state === 'up');
  }

  awaited(): DaemonRecord[] {
    return this.records.filter(({ state }) => state === 'launching');
  }

  /** A broadcast to these daemons passes through no other. */
  withAncestors(vpids: Iterable<Vpid>): Ranges {
    const all = new Set([HNP_VPID, ...vpids]);
    for (const vpid of all) all.add(this.get(vpid).parent);
    return toRanges(all);
  }

  handle(message: LaunchMessage): void {
    const record = this.get(message.vpid);
    switch (message.type) {
      case 'check_in':
        return this.checkIn(record, message.facts);
      case 'launch_is_local':
        return this.merge(record, this.get(message.parent));
      case 'launch_progress':
        record.stage = message.stage;
        return;
      case 'launch_failed':
        if (record.parent === HNP_VPID)
          return this.events.launchFailed({ kind: 'launch', vpid: record.vpid, ...message.error });
        // Keys are never copied, so we may get in where a daemon could not.
        this.router.trace.plm?.(
          1,
          `daemon ${record.parent} could not launch ${record.name}: ${message.error.reason}`,
        );
        return this.launch(record, HNP_VPID);
      case 'daemon_lost':
        return this.lose(record, message.reason);
    }
  }

  private launch(record: DaemonRecord, parent: Vpid): void {
    [record.state, record.parent, record.stage] = ['launching', parent, undefined];
    this.events.launching(record);
    this.router.send(parent, { type: 'launch_daemon', vpid: record.vpid, host: record.addresses[0]! });
  }

  private checkIn(record: DaemonRecord, facts: HostFacts): void {
    const twin = this.byMachine.get(facts.machineId);
    if (twin) {
      this.router.send(record.vpid, { type: 'halt' });
      return this.merge(record, twin);
    }
    const topology = obtain(this.topologies, JSON.stringify(facts.topology), () => facts.topology);
    record.facts = { ...facts, topology };
    record.state = 'up';
    this.byMachine.set(facts.machineId, record);
    if (record.vpid !== HNP_VPID) this.get(record.parent).children.push(record.vpid);
    this.events.checkedIn(record);
    this.settle(record, record.vpid);
  }

  private merge(record: DaemonRecord, twin: DaemonRecord): void {
    this.router.trace.plm?.(1, `${record.name} is the same machine as ${twin.name}`);
    record.state = 'twin';
    if (twin.addresses.length === 0) twin.name = record.name;
    twin.addresses.push(...record.addresses);
    this.settle(record, twin.vpid);
  }

  /** `launcher` takes on the children that the plan gives to `record`. */
  private settle(record: DaemonRecord, launcher: Vpid): void {
    const first = record.vpid * this.radix + 1;
    for (const child of this.records.slice(first, first + this.radix)) this.launch(child, launcher);
    if (--this.outstanding > 0) return;
    const { router, records } = this;
    for (const { vpid, name, facts } of router.trace.daemons ? this.up() : []) {
      router.trace.daemons?.(1, `node[${vpid}].name ${name} daemon ${vpid} arch ${facts!.arch}`);
    }
    const everyone = toRanges(this.up().map(({ vpid }) => vpid));
    router.xcast(everyone, { type: 'nidmap', hosts: foldHosts(records.map(({ name }) => name)) });
    this.events.ready();
  }

  private lose(record: DaemonRecord, reason: string): void {
    if (record.state !== 'up') return;
    const subtree = [record.vpid];
    for (const vpid of subtree) {
      this.get(vpid).state = 'lost';
      for (const child of this.get(vpid).children) subtree.push(child);
    }
    this.events.lost({ kind: 'lost', vpid: record.vpid, reason }, subtree);
  }
}
