// Which hosts belong to the tree. It launches a daemon on each, and knows who is whose parent and who is lost.
// Once the first hosts are up, hosts can be added, drained and taken back.

import { assert, defined } from '../core/assert.ts';
import type { HostLoss, LaunchFailures } from '../core/failure.ts';
import type { HostFacts } from '../core/host-facts.ts';
import type { HostAddress } from '../core/host.ts';
import { foldHosts } from '../core/hostlist.ts';
import { HNP_VPID, type Vpid } from '../core/ids.ts';
import type { Cancel, Clock, LaunchError } from '../core/io.ts';
import { obtain } from '../core/keyed.ts';
import { toRanges, type Ranges } from '../core/ranges.ts';
import { deadline } from '../core/timers.ts';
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
  /**
   * A `twin` is a second name for a machine that has its daemon already. One that is `draining` takes no new
   * ranks, but keeps those that it has and still relays. One that is `replaced` was lost, and has a new record.
   */
  state: 'planned' | 'launching' | 'up' | 'draining' | 'twin' | 'lost' | 'replaced';
  parent: Vpid;
  readonly children: Vpid[];
  stage?: string;
  facts?: HostFacts;
}

export interface DaemonTableEvents {
  launching(record: DaemonRecord): void;
  checkedIn(record: DaemonRecord): void;
  /** All the first daemons are up, and have been sent the nidmap. */
  ready(): void;
  /** The hosts that take new ranks are not the same as before. */
  changed(): void;
  launchFailed(failure: LaunchFailures): void;
  /** The same, but the other hosts go on, and `ready` follows. */
  skipped(failure: LaunchFailures): void;
  /** `subtree` includes the daemon itself. */
  lost(failure: HostLoss, subtree: Vpid[]): void;
}

export interface TreePlan {
  readonly hosts: readonly HostAddress[];
  readonly hostname: string;
  readonly radix: number;
  readonly skipsDeadHosts: boolean;
}

/**
 * Once a launch has failed, the others are waited for until none has ended for this long. One report then names
 * every bad host, and no login is dropped half-way, which sshd would count against us.
 */
const STRAGGLERS_MS = 3000;

/** Other names for this host show when they are resolved, or when their daemon checks in. */
export function isPlainlyHere({ name, user, port }: HostAddress, hostname: string): boolean {
  return [hostname, 'localhost', '127.0.0.1', '::1'].includes(name) && !user && !port;
}

const isInTree = ({ state }: DaemonRecord): boolean => state === 'up' || state === 'draining';

export class DaemonTable {
  readonly records: DaemonRecord[] = [];
  private readonly byMachine = new Map<string, DaemonRecord>();
  /** Clusters have few shapes of host, so each is kept once. */
  private readonly topologies = new Map<string, Topology>();
  /** How many of the first daemons have yet to check in or fail. */
  private outstanding: number;
  private readonly failures: LaunchFailures['hosts'][number][] = [];
  private phase: 'launching' | 'ready' | 'failed' = 'launching';
  private cancelWait?: Cancel;
  private nidmapVersion = 0;

  constructor(
    private readonly router: Router,
    private readonly clock: Clock,
    private readonly plan: TreePlan,
    private readonly events: DaemonTableEvents,
  ) {
    const { hosts, hostname } = plan;
    this.addRecord(hostname, []);
    for (const host of hosts) {
      if (isPlainlyHere(host, hostname)) this.get(HNP_VPID).addresses.push(host);
      else this.addRecord(host.name, [host]);
    }
    this.outstanding = this.records.length;
  }

  get isReady(): boolean {
    return this.phase === 'ready';
  }

  get(vpid: Vpid): DaemonRecord {
    return defined(this.records[vpid]);
  }

  factsOf(vpid: Vpid): HostFacts {
    return defined(this.get(vpid).facts);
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

  /** Launches a daemon on one more host, which these are the names of. */
  add(addresses: readonly HostAddress[]): Vpid {
    assert(this.isReady, 'a host is added only once the first hosts are up');
    const record = this.addRecord(defined(addresses[0]).name, [...addresses]);
    this.launch(record, HNP_VPID);
    return record.vpid;
  }

  drain(vpid: Vpid): void {
    const record = this.get(vpid);
    assert(record.state === 'up', 'only a host that is up can be drained');
    record.state = 'draining';
    this.events.changed();
  }

  /** A lost host gets a new daemon with a new vpid, so that nothing meant for the old one can reach it. */
  takeBack(vpid: Vpid): void {
    const record = this.get(vpid);
    if (record.state === 'draining') {
      record.state = 'up';
      return this.events.changed();
    }
    assert(record.state === 'lost', 'only a host that is draining or lost can be taken back');
    record.state = 'replaced';
    this.add(record.addresses);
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
        if (record.parent === HNP_VPID) return this.fail(record, message.error);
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

  private addRecord(name: string, addresses: HostAddress[]): DaemonRecord {
    const vpid = this.records.length;
    const record: DaemonRecord = { vpid, name, addresses, state: 'planned', parent: HNP_VPID, children: [] };
    this.records.push(record);
    return record;
  }

  private launch(record: DaemonRecord, parent: Vpid): void {
    record.state = 'launching';
    record.parent = parent;
    record.stage = undefined;
    this.events.launching(record);
    this.router.send(parent, {
      type: 'launch_daemon',
      vpid: record.vpid,
      host: defined(record.addresses[0]),
    });
  }

  private checkIn(record: DaemonRecord, facts: HostFacts): void {
    const twin = this.byMachine.get(facts.machineId);
    if (twin && isInTree(twin)) {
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

  private fail(record: DaemonRecord, error: LaunchError): void {
    const failure = { vpid: record.vpid, ...error };
    record.state = 'lost';
    if (this.isReady) return this.events.launchFailed({ kind: 'launch', hosts: [failure], silent: [] });
    this.failures.push(failure);
    this.settle(record, HNP_VPID);
  }

  /** `launcher` takes on the children that the plan gives to `record`. */
  private settle(record: DaemonRecord, launcher: Vpid): void {
    if (this.phase === 'ready') return this.publishNidmap();
    if (this.phase === 'failed') return;
    const { radix } = this.plan;
    const first = record.vpid * radix + 1;
    for (const child of this.records.slice(first, first + radix)) this.launch(child, launcher);
    this.outstanding--;
    this.cancelWait?.();
    if (this.outstanding === 0) this.endLaunch();
    else if (this.hasFailed) this.cancelWait = deadline(this.clock, STRAGGLERS_MS, () => this.endLaunch());
  }

  private get hasFailed(): boolean {
    return this.failures.length > 0 && !this.plan.skipsDeadHosts;
  }

  private endLaunch(): void {
    const silent = this.awaited().map(({ vpid }) => vpid);
    const failure: LaunchFailures = { kind: 'launch', hosts: this.failures, silent };
    this.phase = this.hasFailed ? 'failed' : 'ready';
    if (this.hasFailed) return this.events.launchFailed(failure);
    if (this.failures.length > 0) this.events.skipped(failure);
    this.publishNidmap();
    this.events.ready();
  }

  private publishNidmap(): void {
    const { router, records } = this;
    const members = records.filter(isInTree);
    for (const { vpid, name } of router.trace.daemons ? members : [])
      router.trace.daemons?.(1, `node[${vpid}].name ${name} daemon ${vpid} arch ${this.factsOf(vpid).arch}`);
    this.nidmapVersion++;
    const hosts = foldHosts(records.map(({ name }) => name));
    router.xcast(toRanges(members.map(({ vpid }) => vpid)), {
      type: 'nidmap',
      version: this.nidmapVersion,
      hosts,
    });
    this.events.changed();
  }

  private lose(record: DaemonRecord, reason: string): void {
    if (!isInTree(record)) return;
    const subtree = [record.vpid];
    for (const vpid of subtree) {
      this.get(vpid).state = 'lost';
      for (const child of this.get(vpid).children) if (isInTree(this.get(child))) subtree.push(child);
    }
    this.events.lost({ kind: 'lost', vpid: record.vpid, reason }, subtree);
    this.events.changed();
  }
}
