// The daemon. mpirun embeds one as vpid 0. It reports facts, and leaves decisions to the HNP.

import { assert, defined } from '../core/assert.ts';
import type { CleanRequest, CleanResult } from '../core/cleaning.ts';
import type { Predecessor } from '../core/host-facts.ts';
import { expandHosts } from '../core/hostlist.ts';
import type { JobId, Vpid } from '../core/ids.ts';
import type { ByteStream, Clock, DaemonLauncher } from '../core/io.ts';
import type { PmiRuntime, PmiServer } from '../core/pmi-runtime.ts';
import { Scope, stackOf } from '../core/scope.ts';
import { createTrace, type Trace, type TraceLevels } from '../core/trace.ts';
import type { OutputMessage } from '../iof/output-relay.ts';
import type { HostServices } from '../odls/host-services.ts';
import { Router } from '../routed/router.ts';
import { isForHnp, type HnpMessage, type Message, type Of, type TreeSettings } from '../wire/messages.ts';
import { ChildLaunches } from './child-launches.ts';
import { DaemonJob, type JobMessage } from './daemon-job.ts';

export interface DaemonDependencies {
  readonly clock: Clock;
  readonly host: HostServices;
  createLauncher(settings: TreeSettings, trace: Trace): DaemonLauncher;
  createPmiServer(runtime: PmiRuntime): PmiServer;
  /** Which of the ways to start this process took. */
  describeStartUp(): string;
  cleanHost(request: CleanRequest): Promise<CleanResult>;
}

export interface DaemonEvents {
  /** All is done and sent, or the parent has gone. */
  exit(): void;
  welcomed?(welcome: Of<'welcome'>): void;
  /** Daemon 0 has the HNP in place of a parent. */
  readonly hnp?: {
    deliver(message: HnpMessage): void;
    output(message: OutputMessage): void;
    stalled(job: JobId): void;
  };
}

/** The messages that may be the first of their job. Any other, for a job that is not here, is late. */
const OPENERS = new Set<Message['type']>(['host_environment', 'add_local_procs', 'relay_signal', 'stop_job']);

/** How long a daemon that has lost its parent stays to see its jobs cleaned up. */
const ORPHAN_MS = 5000;

export class Daemon {
  readonly router: Router;
  readonly jobs = new Map<JobId, DaemonJob>();
  private settings!: TreeSettings;
  private launches!: ChildLaunches;
  private nidmap: { version: number; hosts: string; names?: string[] } = { version: 0, hosts: '' };
  private state: 'serving' | 'shutting down' | 'halting' | 'exited' = 'serving';

  constructor(
    private readonly deps: DaemonDependencies,
    private readonly events: DaemonEvents,
  ) {
    this.router = new Router(deps.clock, {
      deliver: (message, child) => this.deliver(message, child),
      childClosed: (...closure) => this.childClosed(...closure),
      parentClosed: () => this.orphaned(),
      checkedIn: (child) => this.launches.stopAwaiting(child),
    });
  }

  serveParent(stream: ByteStream): void {
    this.router.attachParent(stream);
  }

  checkIn(vpid: Vpid, settings: TreeSettings, predecessor?: Predecessor): void {
    const { router, deps } = this;
    const { host } = deps;
    const facts = settings.findsDevices ? { ...host.facts, devices: host.findDevices() } : host.facts;
    this.settings = settings;
    router.settle(vpid, settings.deadAfterMs, this.traceAt(settings.levels));
    this.launches = new ChildLaunches(
      router,
      deps.clock,
      deps.createLauncher(settings, router.trace),
      settings,
      () => deps.host.ownAddresses(),
    );
    const report = (): void => {
      router.report({ type: 'check_in', vpid, facts });
      router.trace.plm?.(1, deps.describeStartUp());
      router.trace.daemons?.(1, 'orted: up and running - waiting for commands!');
    };
    // Its pids mean nothing after a reboot, or in another container.
    if (predecessor?.machineId === facts.machineId) deps.host.endPredecessor(predecessor, report);
    else report();
  }

  /** Someone on this host asked the daemon to go. Its ranks still get their signal and their grace. */
  shutDownOnSignal(signal: string): void {
    const { router } = this;
    const { vpid } = router;
    this.state = 'shutting down';
    if (this.awaitedJobs().length === 0) return this.exit();
    router.report({ type: 'daemon_leaving', vpid });
    const failure = { kind: 'host', vpid, reason: `its daemon was sent ${signal}` } as const;
    for (const job of this.awaitedJobs()) router.report({ type: 'job_failed', job, failure });
  }

  private deliver(message: Message, child?: Vpid): void {
    if (isForHnp(message)) return defined(this.events.hnp).deliver(message);
    switch (message.type) {
      case 'welcome':
        this.events.welcomed?.(message);
        return this.checkIn(message.vpid, message.settings, message.predecessor);
      case 'clean_host':
        return void this.deps.cleanHost(message.request).then((result) => {
          this.router.toParent({ type: 'host_cleaned', result });
          defined(this.router.parent).whenFlushed(() => this.exit());
        });
      case 'heartbeat':
        return;
      case 'launch_daemon':
        return this.launches.launch(message);
      case 'copy_payloads':
      case 'copy_goes_on':
      case 'payloads_copied':
        return this.launches.copies.receive(message);
      case 'nidmap':
        assert(message.version > this.nidmap.version, 'nidmaps come in order');
        this.nidmap = { version: message.version, hosts: message.hosts };
        return;
      case 'halt':
        return this.halt();
      case 'find_port':
        return this.deps.host.findFreePort((port) =>
          this.router.report({ type: 'port_found', job: message.job, port }),
        );
      default:
        return this.jobFor(message)?.receive(message, child);
    }
  }

  private jobFor({ job, type }: JobMessage): DaemonJob | undefined {
    if (!this.jobs.has(job) && OPENERS.has(type)) this.jobs.set(job, this.createJob(job));
    return this.jobs.get(job);
  }

  private createJob(job: JobId): DaemonJob {
    const { router, deps } = this;
    const { hnp } = this.events;
    const hostName = (vpid: Vpid): string =>
      defined((this.nidmap.names ??= expandHosts(this.nidmap.hosts))[vpid]);
    const clock = new Scope(deps.clock, (error) => this.jobs.get(job)?.crash(stackOf(error)));
    return new DaemonJob(
      { ...deps, clock, job, router, trace: {}, worlds: [], family: this.settings.family, hostName },
      {
        traceAt: (levels) => this.traceAt(levels, job),
        sendUp: (message) => (hnp ? hnp.output(message) : router.toParent(message)),
        stalled: () => hnp?.stalled(job),
        over: () => {
          this.jobs.delete(job);
          this.exitIfDone();
        },
      },
    );
  }

  private traceAt(levels: TraceLevels, job?: JobId): Trace {
    const { router } = this;
    return createTrace(levels, (topic, text) =>
      router.report({ type: 'trace', vpid: router.vpid, job, topic, text }),
    );
  }

  private childClosed(vpid: Vpid, reason: string, subtree: readonly Vpid[], silentMs: number): void {
    const { router } = this;
    const missed = [...this.jobs.values()].filter((job) => job.uplink.forgetLost(subtree));
    this.launches.copies.childClosed(vpid, reason);
    if (this.launches.stopAwaiting(vpid)) router.report({ type: 'launch_failed', vpid, error: { reason } });
    else if (this.state !== 'halting' || missed.length > 0)
      router.report({ type: 'daemon_lost', vpid, reason, silentMs });
    this.exitIfDone();
  }

  private halt(): void {
    this.router.trace.daemons?.(1, 'orted_cmd: received exit cmd');
    this.state = 'halting';
    this.launches.cancelAll();
    this.router.toChildren(this.router.children.keys(), { type: 'halt' });
    this.exitIfDone();
  }

  /** A job that survives losses loses this host when the daemon shuts down, and goes on. */
  private awaitedJobs(): JobId[] {
    const isShuttingDown = this.state === 'shutting down';
    return [...this.jobs].flatMap(([id, job]) => (isShuttingDown && job.survivesLosses ? [] : id));
  }

  private exitIfDone(): void {
    const { router } = this;
    const childrenDone =
      this.state === 'shutting down' || (this.state === 'halting' && router.children.size === 0);
    if (!childrenDone || this.awaitedJobs().length > 0) return;
    if (router.parent) router.parent.whenFlushed(() => this.exit());
    else this.deps.clock.soon(() => this.exit());
  }

  /** The shepherds would clean up after us, unless they were killed by whatever cut us off. */
  private orphaned(): void {
    const locals = [...this.jobs.values()].flatMap(({ local }) => local ?? []);
    let left = locals.length;
    if (left === 0) return this.exit();
    const gone = (): void => {
      left--;
      if (left === 0) this.exit();
    };
    for (const local of locals) local.abandon(gone);
    this.deps.clock.after(ORPHAN_MS, () => this.exit());
  }

  private exit(): void {
    if (this.state === 'exited') return;
    this.state = 'exited';
    this.events.exit();
  }
}
