// The head node process: daemon 0, the tree below it, and the runs that use that tree.

import type { Failure } from '../core/failure.ts';
import type { HostAddress } from '../core/host.ts';
import { HNP_VPID, type JobId, type Vpid } from '../core/ids.ts';
import type { Clock } from '../core/io.ts';
import { union } from '../core/ranges.ts';
import { coalesce, deadline } from '../core/timers.ts';
import type { Topic, TraceLevels } from '../core/trace.ts';
import { costOf, type OutputMessage } from '../iof/output-relay.ts';
import { Daemon, type DaemonSurroundings } from '../orted/daemon.ts';
import type { Machine } from '../rmaps/index.ts';
import type { Router } from '../routed/router.ts';
import type { HnpMessage, Of, TreeSettings } from '../wire/messages.ts';
import { DaemonTable, type DaemonRecord } from './daemon-table.ts';
import type { Load } from './job-procs.ts';
import type { JobRequest } from './request.ts';
import type { RunEvent, TraceLine } from './run-protocol.ts';
import { Run } from './run.ts';

/** Daemons that have no job left have nothing to clean, so a silent one is not worth a longer wait. */
const HALT_MS = 2000;

export interface HnpSurroundings extends DaemonSurroundings {
  randomHex(bytes: number): string;
}

export interface HnpOptions {
  readonly hosts: readonly HostAddress[];
  readonly radix: number;
  readonly settings: TreeSettings;
  /** Given for persistent daemons. Without it, the tree is halted together with its one run. */
  readonly persistent?: { ready(): void; failed(failure: Failure): void; idle(): void };
}

export class Hnp {
  readonly daemon: Daemon;
  readonly router: Router;
  readonly daemons: DaemonTable;
  readonly clock: Clock;
  /** In the order that they came, which is the order that they start in. */
  readonly runs = new Set<Run>();
  readonly schedule: () => void;
  private lastJobId = 0;
  private halting = false;
  private onHalted?: () => void;
  private halted = false;

  constructor(
    private readonly around: HnpSurroundings,
    private readonly options: HnpOptions,
  ) {
    this.clock = around.clock;
    this.schedule = coalesce(this.clock, () => this.startRuns());
    this.daemon = new Daemon(around, {
      exit: () => this.finishHalt(),
      hnp: {
        deliver: (message) => this.deliver(message),
        output: (message) => this.output(message),
        stalled: (job) => this.inRun(job, (run) => run.attempt?.job.findDeserter()),
      },
    });
    this.router = this.daemon.router;
    this.daemons = new DaemonTable(this.router, options.hosts, around.site.facts.hostname, options.radix, {
      launching: ({ vpid }) => this.markTimeline(vpid, 'launch daemon'),
      checkedIn: (record) => this.checkedIn(record),
      ready: () => (options.persistent?.ready(), this.schedule()),
      launchFailed: (failure) => this.launchFailed(failure),
      lost: (failure, subtree) => this.lost(failure, subtree),
    });
    this.daemon.checkIn(HNP_VPID, options.settings);
  }

  submit(request: JobRequest, levels: TraceLevels, client: (event: RunEvent) => void): Run {
    const run = new Run(this, request, levels, client);
    this.runs.add(run);
    this.schedule();
    return run;
  }

  /** Calls back once every daemon has exited, or those that are left have stopped answering. */
  halt(done: () => void): void {
    this.sendHalt();
    if (this.halted) return done();
    let children = Infinity;
    const progressed = (): boolean => children > (children = this.router.children.size);
    const cancel = deadline(this.clock, HALT_MS, () => this.finishHalt(), progressed);
    this.onHalted = () => (cancel(), done());
  }

  /** Sent on the heels of end_job, the order to exit costs no round trip of its own. */
  lastJobEnding(): boolean {
    if (!this.options.persistent) this.sendHalt();
    return this.halting;
  }

  runFinished(run: Run): void {
    this.runs.delete(run);
    if (this.runs.size === 0) this.options.persistent?.idle();
    this.schedule();
  }

  nextJobId(): JobId {
    return ++this.lastJobId;
  }

  randomHex(bytes: number): string {
    return this.around.randomHex(bytes);
  }

  ownAddresses(): readonly string[] {
    return this.around.site.ownAddresses();
  }

  machines(): Machine[] {
    const loads = new Map<Vpid, Load>();
    for (const run of this.runs) run.attempt?.job.procs.addLoadTo(loads);
    return this.daemons.up().map(({ vpid, name, addresses, facts }) => {
      const { ranks = 0, cpus = [] } = loads.get(vpid) ?? {};
      return {
        vpid,
        name,
        addresses,
        isLocal: vpid === HNP_VPID,
        topology: facts!.topology,
        bootId: facts!.bootId,
        busy: ranks,
        busyCpus: union(...cpus),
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

  private runOf(job: JobId): Run | undefined {
    for (const run of this.runs) if (run.id === job) return run;
    return undefined;
  }

  private inRun(job: JobId, action: (run: Run) => void): void {
    const run = this.runOf(job);
    run?.scope.run(() => action(run));
  }

  private tellAll(event: RunEvent): void {
    for (const run of this.runs) run.emit(event);
  }

  private startRuns(): void {
    if (!this.daemons.isReady || this.halting) return;
    let behind = false;
    for (const run of this.runs) {
      run.scope.run(() => {
        if (run.state === 'waiting' && !run.tryStart(behind)) behind = true;
      });
      // Its slots do not show as busy until it has its port.
      if (run.state === 'placed') behind = true;
    }
  }

  private deliver(message: HnpMessage): void {
    switch (message.type) {
      case 'check_in':
      case 'launch_is_local':
      case 'launch_progress':
      case 'launch_failed':
        return this.halting ? undefined : this.daemons.handle(message);
      case 'daemon_lost':
        return this.daemons.handle(message);
      case 'launch_notice':
        return this.tellAll({ type: 'notice', text: message.text });
      case 'host_cleaned':
        return;
      case 'trace':
        return this.relayTrace(message);
      case 'port_found':
        this.schedule();
        return this.inRun(message.job, (run) => run.portFound(message.port));
      default:
        return this.inRun(message.job, (run) => run.attempt?.handle(message));
    }
  }

  private output(message: OutputMessage): void {
    const attempt = this.runOf(message.job)?.attempt;
    if (attempt) this.inRun(message.job, () => attempt.output(message));
    else this.router.send(HNP_VPID, { type: 'output_credit', job: message.job, bytes: costOf(message) });
  }

  private relayTrace({ vpid, job, topic, text }: Of<'trace'>): void {
    const event = { type: 'trace', ...this.traceLine(vpid, topic, text) } as const;
    if (job === undefined) this.tellAll(event);
    else this.runOf(job)?.emit(event);
  }

  private checkedIn({ vpid, name, facts }: DaemonRecord): void {
    const { levels, family } = this.options.settings;
    const text = `Daemon [[${family},0],${vpid}] checking in as pid ${facts!.pid} on host ${name}`;
    if (levels.daemons && vpid !== HNP_VPID)
      this.tellAll({ type: 'trace', topic: 'daemons', host: name, prefix: '', text });
    this.markTimeline(vpid, 'wait for other hosts');
  }

  private markTimeline(vpid: Vpid, phase: string): void {
    if (this.options.settings.levels.timeline)
      this.tellAll({ type: 'trace', ...this.traceLine(vpid, 'timeline', phase) });
  }

  private launchFailed(failure: Failure): void {
    this.options.persistent?.failed(failure);
    for (const run of this.runs) run.fail(failure);
  }

  private lost(failure: Failure, subtree: Vpid[]): void {
    if (!this.daemons.isReady) return this.launchFailed(failure);
    for (const run of this.runs) run.scope.run(() => run.lose(failure, subtree));
    this.schedule();
  }

  private sendHalt(): void {
    if (!this.halting) this.router.send(HNP_VPID, { type: 'halt' });
    this.halting = true;
  }

  private finishHalt(): void {
    if (this.halted) return;
    this.halted = true;
    for (const link of this.router.children.values()) link.close('mpirun has finished');
    this.onHalted?.();
  }
}
