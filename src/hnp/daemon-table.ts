// Which hosts belong to the tree. It launches a daemon on each, and knows who is whose parent and who is lost.
// Once the first hosts are up, hosts can be added, drained, removed and taken back.

import { assert, defined } from '../core/assert.ts';
import type { HostLoss, LaunchFailures } from '../core/failure.ts';
import type { HostFacts, Predecessor } from '../core/host-facts.ts';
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
  | 'check_in'
  | 'launch_is_local'
  | 'launch_progress'
  | 'runtime_copied'
  | 'launch_failed'
  | 'daemon_lost'
  | 'daemon_leaving'
>;

export type RuntimeCopy = Of<'runtime_copied'>;

export interface DaemonRecord {
  readonly vpid: Vpid;
  /** The first vpid that this host had. */
  order: number;
  name: string;
  /** Every name that the user gave for this machine. */
  readonly addresses: HostAddress[];
  /**
   * A `twin` is a second name for a machine that has its daemon already. One that is `draining` takes no new
   * ranks, but keeps those that it has and still relays. One that is `replaced` was lost, and has a new record.
   * One that is `removed` is no longer wanted.
   */
  state: 'planned' | 'launching' | 'up' | 'draining' | 'twin' | 'lost' | 'replaced' | 'removed';
  parent: Vpid;
  readonly children: Vpid[];
  stage?: string;
  facts?: HostFacts;
  /** Why its last launch failed. */
  error?: LaunchError;
  readonly predecessor?: Predecessor;
}

export interface DaemonTableEvents {
  launching(record: DaemonRecord): void;
  checkedIn(record: DaemonRecord): void;
  /** All the first daemons are up, and have been sent the nidmap. */
  ready(): void;
  /** Once the first hosts are up: some host's state is not what it was. */
  changed(): void;
  launchFailed(failure: LaunchFailures): void;
  /** The same, but the other hosts go on, and `ready` follows. */
  skipped(failure: LaunchFailures): void;
  /** Once no launch is under way: the hosts that have been given our Node.js since it was last called. */
  runtimeCopied(copies: readonly RuntimeCopy[]): void;
  /** `subtree` starts with the daemon itself, and has each daemon after its parent. */
  lost(failure: HostLoss, subtree: Vpid[], silentMs: number): void;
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

export const isInTree = ({ state }: DaemonRecord): boolean => state === 'up' || state === 'draining';

export class DaemonTable {
  readonly records: DaemonRecord[] = [];
  private readonly byMachine = new Map<string, DaemonRecord>();
  /** Clusters have few shapes of host, so each is kept once. */
  private readonly topologies = new Map<string, Topology>();
  /** How many of the first daemons have yet to check in or fail. */
  private outstanding: number;
  private readonly failures: LaunchFailures['hosts'][number][] = [];
  private readonly runtimeCopies: RuntimeCopy[] = [];
  private phase: 'launching' | 'ready' | 'failed' = 'launching';
  private cancelWait?: Cancel;
  private nidmapVersion = 0;
  /** Grows whenever the hosts that take new ranks may have changed. */
  version = 0;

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

  /** Folded, in the order in which the hosts first joined. */
  nameHosts(vpids: Iterable<Vpid>): string {
    const records = [...vpids].map((vpid) => this.get(vpid));
    return foldHosts(records.sort((a, b) => a.order - b.order).map(({ name }) => name));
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

  /** The daemon and those that are reached through it, each after its parent. */
  subtreeOf(vpid: Vpid): Vpid[] {
    const subtree = [vpid];
    for (const parent of subtree)
      for (const child of this.get(parent).children) if (isInTree(this.get(child))) subtree.push(child);
    return subtree;
  }

  add(address: HostAddress): DaemonRecord {
    assert(this.isReady, 'a host is added only once the first hosts are up');
    const record = this.addRecord(address.name, [address]);
    this.launch(record, HNP_VPID);
    return record;
  }

  drain(vpid: Vpid): void {
    const record = this.get(vpid);
    if (record.state === 'up') record.state = 'draining';
    this.changed();
  }

  undrain(vpid: Vpid): void {
    const record = this.get(vpid);
    assert(record.state === 'draining', 'only a host that is draining can be undrained');
    record.state = 'up';
    this.changed();
  }

  /** Halts its daemon, if it has one. Returns the daemons below, which halt too and now count as lost. */
  remove(vpid: Vpid): Vpid[] {
    const record = this.get(vpid);
    assert(vpid !== HNP_VPID && record.state !== 'launching', 'only a launched daemon can be removed');
    const below = isInTree(record) ? this.subtreeOf(vpid).slice(1) : [];
    if (isInTree(record)) this.router.send(vpid, { type: 'halt' });
    record.state = 'removed';
    for (const other of below) this.get(other).state = 'lost';
    return below;
  }

  /**
   * Launches a daemon on a lost host again, and returns its record. One that had checked in gets a new vpid, so that
   * nothing meant for the old daemon can reach it. `markers` are those of the jobs that it had.
   */
  takeBack(vpid: Vpid, markers: readonly string[] = []): DaemonRecord {
    let record = this.get(vpid);
    assert(record.state === 'lost', 'only a host that is lost can be taken back');
    if (record.facts) {
      const { machineId, processes } = record.facts;
      const { order } = record;
      record.state = 'replaced';
      record = this.addRecord(record.name, record.addresses, { machineId, processes, markers });
      record.order = order;
    }
    this.launch(record, HNP_VPID);
    return record;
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
      case 'runtime_copied':
        this.runtimeCopies.push(message);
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
        return this.lose(record, message);
      case 'daemon_leaving':
        return this.drain(record.vpid);
    }
  }

  private addRecord(name: string, addresses: HostAddress[], predecessor?: Predecessor): DaemonRecord {
    const vpid = this.records.length;
    const record: DaemonRecord = {
      vpid,
      order: vpid,
      name,
      addresses,
      state: 'planned',
      parent: HNP_VPID,
      children: [],
      predecessor,
    };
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
      predecessor: record.predecessor,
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
    record.error = error;
    if (this.isReady) return this.changed();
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
    this.reportRuntimeCopies();
    if (this.hasFailed) return this.events.launchFailed(failure);
    if (this.failures.length > 0) this.events.skipped(failure);
    this.publishNidmap();
    this.events.ready();
  }

  private reportRuntimeCopies(): void {
    if (this.runtimeCopies.length > 0) this.events.runtimeCopied(this.runtimeCopies.splice(0));
  }

  private changed(): void {
    if (this.runtimeCopies.length > 0 && this.isReady && this.awaited().length === 0)
      this.reportRuntimeCopies();
    this.version++;
    this.events.changed();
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
    this.changed();
  }

  private lose(record: DaemonRecord, { reason, silentMs }: Of<'daemon_lost'>): void {
    if (!isInTree(record)) return;
    const subtree = this.subtreeOf(record.vpid);
    for (const vpid of subtree) this.get(vpid).state = 'lost';
    this.events.lost({ kind: 'lost', vpid: record.vpid, reason }, subtree, silentMs);
    this.changed();
  }
}
