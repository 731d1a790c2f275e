// The head node process: daemon 0, the tree below it, and the jobs that use that tree.

import { defined } from '../core/assert.ts';
import type { Failure, HostLoss, LaunchFailures } from '../core/failure.ts';
import type { HostAddress } from '../core/host.ts';
import { HNP_VPID, type JobId, type Vpid } from '../core/ids.ts';
import type { Clock } from '../core/io.ts';
import type { Collective } from '../core/pmi-runtime.ts';
import type { PieceReader, PreloadItem } from '../core/preload.ts';
import { contains, union } from '../core/ranges.ts';
import type { Scope } from '../core/scope.ts';
import { coalesce, deadline } from '../core/timers.ts';
import type { Topic, TraceLevels } from '../core/trace.ts';
import { costOf, type OutputMessage } from '../iof/output-relay.ts';
import { Daemon, type DaemonDependencies } from '../orted/daemon.ts';
import { distinctAddresses } from '../rmaps/hosts/narrow.ts';
import type { HostEntry, Machine } from '../rmaps/request.ts';
import type { Router } from '../routed/router.ts';
import type { HnpMessage, Of, TreeSettings } from '../wire/messages.ts';
import type { JobUpdate, TraceLine } from './client-protocol.ts';
import { Connections } from './connections.ts';
import { DaemonTable, type DaemonRecord } from './daemon-table.ts';
import { HostChanges } from './host-changes.ts';
import { deviceViewOf } from './job-devices.ts';
import { Job, type JobOwner } from './job.ts';
import { describeRuntimeCopies, describeSkipped } from './launch-report.ts';
import type { LifeCycle } from './life-cycle.ts';
import type { Load } from './loads.ts';
import { LostHosts } from './lost-hosts.ts';
import { NameService } from './name-service.ts';
import type { JobRequest } from './request.ts';

/** Daemons that have no job left have nothing to clean, so a silent one is not worth a longer wait. */
const HALT_MS = 2000;

export interface HnpDependencies extends DaemonDependencies {
  randomHex(bytes: number): string;
}

/** What a DVM hears of its HNP. */
export interface DvmEvents {
  ready(): void;
  /** A daemon could not be launched, or was lost. */
  hostFailed(failure: Failure): void;
  hostReturned(name: string): void;
  /** These have daemons now, and jobs may use them. */
  hostsAdded(entries: readonly HostEntry[]): void;
  /** A remark on the launch of daemons. */
  notice(text: string): void;
}

export interface HnpOptions {
  readonly hosts: readonly HostAddress[];
  readonly radix: number;
  readonly settings: TreeSettings;
  /** Given for persistent daemons. Without it, the tree is halted together with its one job. */
  readonly persistent?: DvmEvents;
}

export class Hnp implements JobOwner {
  readonly daemon: Daemon;
  readonly router: Router;
  readonly daemons: DaemonTable;
  readonly lostHosts: LostHosts;
  readonly hostChanges: HostChanges;
  /** One for all jobs, so that they can find each other. */
  readonly names: NameService;
  readonly connections = new Connections();
  /** Some fabrics let only ranks with the same key talk. */
  readonly transportKey: string;
  readonly clock: Clock;
  /** In the order that they came, which is the order that they start in. */
  readonly jobs = new Set<Job>();
  readonly schedule: () => void;
  private lastJobId = 0;
  private state: 'serving' | 'halting' | 'halted' = 'serving';
  private onHalted?: () => void;

  constructor(
    private readonly deps: HnpDependencies,
    private readonly options: HnpOptions,
  ) {
    this.clock = deps.clock;
    this.schedule = coalesce(this.clock, () => this.review());
    this.transportKey = deps.randomHex(16);
    this.names = new NameService(this.clock);
    this.daemon = new Daemon(deps, {
      exit: () => this.finishHalt(),
      hnp: {
        deliver: (message) => this.deliver(message),
        output: (message) => this.output(message),
        stalled: (id) => this.inJob(id, (life) => life.inbox?.collectiveStalled()),
      },
    });
    this.router = this.daemon.router;
    const { hosts, radix, settings } = options;
    const plan = {
      hosts,
      radix,
      hostname: deps.host.facts.hostname,
      skipsDeadHosts: settings.plm.plm_skip_dead_hosts,
    };
    this.daemons = new DaemonTable(this.router, this.clock, plan, {
      launching: ({ vpid }) => this.markTimeline(vpid, 'launch daemon'),
      checkedIn: (record) => this.checkedIn(record),
      ready: () => options.persistent?.ready(),
      changed: () => {
        this.lostHosts.review();
        this.schedule();
      },
      launchFailed: (failure) => this.hostFailed(failure),
      skipped: (failure) => this.notice(describeSkipped(failure, this.daemons).join('\n  ')),
      runtimeCopied: (copies) => this.notice(describeRuntimeCopies(copies, this.daemons)),
      lost: (...loss) => this.lost(...loss),
    });
    this.lostHosts = new LostHosts(this.daemons, this.clock, settings.deadAfterMs, ({ name }) =>
      options.persistent?.hostReturned(name),
    );
    this.hostChanges = new HostChanges(this.daemons, this.lostHosts, (vpid) =>
      [...this.jobs].some(({ life }) => contains(life.daemons, vpid)),
    );
    this.daemon.checkIn(HNP_VPID, options.settings);
  }

  get isPersistent(): boolean {
    return this.options.persistent !== undefined;
  }

  get deadAfterMs(): number {
    return this.options.settings.deadAfterMs;
  }

  submit(request: JobRequest, levels: TraceLevels, client: (event: JobUpdate) => void): Job {
    const job = new Job(this, request, levels, client);
    this.jobs.add(job);
    this.schedule();
    return job;
  }

  /** Calls back once each host is up or has failed, with those that are up. */
  addHosts(
    entries: readonly HostEntry[],
    done: (added: HostEntry[], failure?: LaunchFailures) => void,
  ): void {
    this.hostChanges.add(distinctAddresses(entries), (failure) => {
      const failed = new Set(failure?.hosts.map(({ vpid }) => this.daemons.get(vpid).name));
      const added = entries.filter(({ address }) => !failed.has(address.name));
      this.options.persistent?.hostsAdded(added);
      done(added, failure);
    });
  }

  /** Calls back once every daemon has exited, or those that are left have stopped answering. */
  halt(done: () => void): void {
    this.sendHalt();
    if (this.state === 'halted') return done();
    let childrenBefore = Infinity;
    const hasProgressed = (): boolean => {
      const children = this.router.children.size;
      const areFewer = children < childrenBefore;
      childrenBefore = children;
      return areFewer;
    };
    const cancel = deadline(this.clock, HALT_MS, () => this.finishHalt(), hasProgressed);
    this.onHalted = () => {
      cancel();
      done();
    };
  }

  /** Sends halt right behind end_job, which saves a round trip. */
  lastAttemptEnding(): void {
    if (!this.isPersistent) this.sendHalt();
  }

  jobFinished(job: Job): void {
    this.jobs.delete(job);
    this.schedule();
  }

  nextJobId(): JobId {
    return ++this.lastJobId;
  }

  randomHex(bytes: number): string {
    return this.deps.randomHex(bytes);
  }

  ownAddresses(): readonly string[] {
    return this.deps.host.ownAddresses();
  }

  openPreload(items: readonly PreloadItem[], scope: Scope): PieceReader {
    return this.deps.host.openPreload(items, scope);
  }

  stalledCollectives(id: JobId): Collective[] {
    return this.daemon.jobs.get(id)?.collectives.stalled() ?? [];
  }

  loads(): Map<Vpid, Load> {
    const loads = new Map<Vpid, Load>();
    for (const { life } of this.jobs) life.addLoadTo(loads);
    return loads;
  }

  machines(request?: JobRequest): Machine[] {
    const loads = this.loads();
    const viewDevices = deviceViewOf(request, this.deps.host.facts.hostname);
    return this.daemons.up().map(({ vpid, name, addresses, facts }) => {
      const { ranks = 0, cpus = [], gpus = [] } = loads.get(vpid) ?? {};
      const { topology, bootId, cpuQuota, devices } = defined(facts);
      const isLocal = vpid === HNP_VPID;
      return {
        vpid,
        name,
        addresses,
        isLocal,
        topology,
        bootId,
        cpuQuota,
        devices: viewDevices(devices, isLocal),
        busy: ranks,
        busyCpus: union(...cpus),
        busyGpus: gpus,
      };
    });
  }

  traceLine(vpid: Vpid, topic: Topic, text: string): TraceLine {
    const { name, facts } = this.daemons.get(vpid);
    return {
      topic,
      text,
      host: name,
      prefix: `[${name}:${facts?.pid ?? '?'}] [[${this.options.settings.family},0],${vpid}] `,
    };
  }

  /** Undefined for an attempt that is over, whose messages may still be on their way. */
  private jobOf(id: JobId): Job | undefined {
    for (const job of this.jobs) if (job.life.id === id) return job;
    return undefined;
  }

  private inJob(id: JobId, action: (life: LifeCycle) => void): void {
    const job = this.jobOf(id);
    job?.clock.run(() => action(job.life));
  }

  private tellAll(event: JobUpdate): void {
    for (const job of this.jobs) job.emit(event);
  }

  private notice(text: string): void {
    this.options.persistent?.notice(text);
    this.tellAll({ type: 'notice', text });
  }

  private review(): void {
    if (!this.daemons.isReady || this.state !== 'serving') return;
    this.hostChanges.review();
    this.mapQueuedJobs();
  }

  /** First come, first served. A job that waits for anything but slots lets others pass. */
  private mapQueuedJobs(): void {
    let behind = false;
    for (const { life, clock } of this.jobs) {
      if (life.state === 'queued' && life.suspended) continue;
      if (life.state === 'queued') clock.run(() => life.tryMapping(behind));
      if (life.state === 'queued' && life.admission.waitsForSlots) behind = true;
    }
  }

  private deliver(message: HnpMessage): void {
    switch (message.type) {
      case 'check_in':
      case 'launch_is_local':
      case 'launch_progress':
      case 'runtime_copied':
      case 'launch_failed':
        if (this.state === 'serving') this.daemons.handle(message);
        return;
      case 'daemon_lost':
      case 'daemon_leaving':
        return this.daemons.handle(message);
      case 'launch_notice':
        return this.notice(message.text);
      case 'host_cleaned':
        return;
      case 'trace':
        return this.relayTrace(message);
      case 'port_found':
        return this.inJob(message.job, (life) => life.portFound(message.port));
      default:
        return this.inJob(message.job, (life) => defined(life.inbox).receive(message));
    }
  }

  private output(message: OutputMessage): void {
    const { job } = message;
    if (this.jobOf(job)) this.inJob(job, (life) => defined(life.inbox).receiveOutput(message));
    else this.router.send(HNP_VPID, { type: 'output_credit', job, bytes: costOf(message) });
  }

  private relayTrace({ vpid, job, topic, text }: Of<'trace'>): void {
    const event = { type: 'trace', ...this.traceLine(vpid, topic, text) } as const;
    if (job === undefined) this.tellAll(event);
    else this.jobOf(job)?.emit(event);
  }

  private checkedIn({ vpid, name, facts }: DaemonRecord): void {
    const { levels, family } = this.options.settings;
    const text = `Daemon [[${family},0],${vpid}] checking in as pid ${defined(facts).pid} on host ${name}`;
    if (levels.daemons && vpid !== HNP_VPID)
      this.tellAll({ type: 'trace', topic: 'daemons', host: name, prefix: '', text });
    this.markTimeline(vpid, 'wait for other hosts');
    for (const job of this.jobs) if (job.request.showProgress) job.showDaemonsUp();
  }

  private markTimeline(vpid: Vpid, phase: string): void {
    if (this.options.settings.levels.timeline)
      this.tellAll({ type: 'trace', ...this.traceLine(vpid, 'timeline', phase) });
  }

  /** Until all the first hosts are up, the failure of any fails every job. */
  private hostFailed(failure: Failure): void {
    this.options.persistent?.hostFailed(failure);
    if (this.daemons.isReady) return;
    for (const { life, clock } of this.jobs) clock.run(() => life.report({ type: 'failure', failure }));
  }

  private lost(failure: HostLoss, subtree: Vpid[], silentMs: number): void {
    this.hostFailed(failure);
    this.lostHosts.awaitFences(subtree, silentMs);
    const jobs = [...this.jobs];
    const markers = jobs.flatMap(({ life }) => life.attempt?.settings.marker ?? []);
    for (const vpid of this.wantsHostsBack ? subtree : []) this.lostHosts.takeBack(vpid, failure, markers);
    for (const job of this.jobs) job.clock.run(() => job.life.hostsLost(failure, subtree));
  }

  private get wantsHostsBack(): boolean {
    if (!this.daemons.isReady || this.state !== 'serving') return false;
    return (
      this.isPersistent ||
      [...this.jobs].some(({ life, request }) => life.hasRestartsLeft || request.survivesLosses)
    );
  }

  private sendHalt(): void {
    if (this.state !== 'serving') return;
    this.state = 'halting';
    this.lostHosts.stop();
    this.router.send(HNP_VPID, { type: 'halt' });
  }

  private finishHalt(): void {
    if (this.state === 'halted') return;
    this.state = 'halted';
    for (const link of this.router.children.values()) link.close('mpirun has finished');
    this.onHalted?.();
  }
}
