// One job on one daemon. A daemon with no process of the job still relays its collectives and output.

import { defined } from '../core/assert.ts';
import { parseEnvironment, type Environment } from '../core/byte-text.ts';
import type { StopSignal } from '../core/failure.ts';
import type { Vpid } from '../core/ids.ts';
import { ranksOn } from '../core/layout.ts';
import type { ProcStatus } from '../core/proc-status.ts';
import { contains } from '../core/ranges.ts';
import { stackOf } from '../core/scope.ts';
import type { Trace, TraceLevels } from '../core/trace.ts';
import { Collectives } from '../grpcomm/collectives.ts';
import type { OutputMessage } from '../iof/output-relay.ts';
import type { DaemonMessage, Of } from '../wire/messages.ts';
import type { JobDependencies } from './job-dependencies.ts';
import { JobUplink } from './job-uplink.ts';
import { LocalJob } from './local-job.ts';

export type JobMessage = Exclude<Extract<DaemonMessage, { job: unknown }>, Of<'find_port'>>;

export interface DaemonJobEvents {
  traceAt(levels: TraceLevels): Trace;
  sendUp(message: OutputMessage): void;
  stalled(): void;
  /** Nothing of the job is left here. */
  over(): void;
}

export class DaemonJob {
  readonly collectives: Collectives;
  readonly uplink: JobUplink;
  local?: LocalJob;
  survivesLosses = false;
  private login: Environment;
  /** Signals may overtake the launch that they are meant for. */
  private stoppedBy?: StopSignal;
  private suspended = false;
  private hasCrashed = false;

  constructor(
    private readonly deps: JobDependencies,
    private readonly events: DaemonJobEvents,
  ) {
    this.login = deps.host.environment;
    this.collectives = new Collectives({ ...deps, onStall: () => events.stalled() });
    this.uplink = new JobUplink(
      deps,
      (message) => events.sendUp(message),
      () => {
        this.collectives.close();
        events.over();
      },
    );
  }

  /** After a bug its state cannot be trusted, so the shepherd ends the job as it would if we had died. */
  crash(stack: string): void {
    const { job, router } = this.deps;
    if (this.hasCrashed) return;
    this.hasCrashed = true;
    router.report({ type: 'job_failed', job, failure: { kind: 'internal', vpid: router.vpid, stack } });
    this.local?.abandon(() => {});
  }

  receive(message: JobMessage, child?: Vpid): void {
    this.deps.clock.run(() => this.handle(message, child));
  }

  private handle(message: JobMessage, child?: Vpid): void {
    const { local } = this;
    switch (message.type) {
      case 'host_environment':
        this.login = parseEnvironment(message.entries);
        return;
      case 'add_local_procs':
        return this.addWorld(message);
      case 'preload':
        if (contains(message.hosts, this.deps.router.vpid)) local?.preload?.receive(message.piece);
        return;
      case 'cancel_world':
        return local?.cancelWorld(message.world);
      case 'blame':
        return this.blame(message);
      case 'procs_lost':
        this.collectives.strike(message.procs);
        return local?.ready.when(({ server }) => server.procsLost(message.procs));
      case 'relay_signal':
        return this.relaySignal(message);
      case 'stop_job':
        this.stoppedBy = message.signal;
        return local?.stop(message.signal);
      case 'end_job':
        return this.end(message);
      case 'kill_job':
        return local?.hurry();
      case 'stdin':
        return local?.channels.stdin.feed(message.bytes);
      case 'resize':
        return local?.channels.resize(message);
      case 'release_procs':
        if (!local?.released.value) local?.released.set(true);
        return;
      case 'status_request':
        return this.sendStatusIfPossible(message);
      case 'reply':
        return local?.replies.answer(message.id, message.reply);
      case 'contribution':
        return this.collectives.contribute(message, defined(child));
      case 'collective_stalled':
        return this.collectives.childStalled(message, defined(child));
      case 'release':
        return this.collectives.release(message);
      case 'fetch':
        return local?.ready.when(({ server }) => local.modex.serve(message, server));
      case 'fetched':
        return local?.modex.answer(message);
      case 'output':
      case 'job_clean':
        return this.uplink.fromChild(message, defined(child));
      case 'output_credit':
        return this.uplink.relay.grant(message.bytes);
    }
  }

  private addWorld({ settings, world }: Of<'add_local_procs'>): void {
    const { worlds, router, trace } = this.deps;
    // Earlier worlds are sent again, through us, when a spawn brings in new hosts.
    if (world.index < worlds.length) return;
    worlds.push(world);
    this.survivesLosses = settings.survivesLosses;
    if (worlds.length === 1) Object.assign(trace, this.events.traceAt(settings.levels));
    const ranks = ranksOn(world.layout, router.vpid);
    trace.odls?.(1, `world ${world.index} has ${ranks.length} of its ${world.size} ranks here`);
    if (ranks.length > 0 && !this.local) {
      trace.timeline?.(1, 'start ranks');
      this.local = new LocalJob(this.deps, settings, this.login, this.collectives, this.uplink.relay);
      if (this.suspended) this.local.relaySignal('SIGSTOP');
      if (this.stoppedBy) this.local.stop(this.stoppedBy);
    }
    this.local?.addWorld(world, ranks);
  }

  private relaySignal({ job, signal }: Of<'relay_signal'>): void {
    const { router, clock } = this.deps;
    if (signal === 'SIGSTOP' || signal === 'SIGCONT') this.suspended = signal === 'SIGSTOP';
    this.local?.relaySignal(signal);
    // mpirun stops itself when all hosts have said this, so say it only after the shepherd has been sent the order.
    if (signal === 'SIGSTOP') clock.soon(() => router.report({ type: 'suspended', job, vpid: router.vpid }));
  }

  private blame({ proc, collective }: Of<'blame'>): void {
    const { pid, everFinalized = false } = defined(this.local).procs.get(proc);
    defined(this.local).fail({
      kind: 'exited-without-sync',
      proc,
      pid,
      collective,
      finalized: everFinalized,
    });
  }

  private end({ job, daemons, ...terms }: Of<'end_job'>): void {
    this.uplink.expectConfirmations(daemons);
    if (!this.local)
      return this.uplink.relay.forward({
        type: 'job_clean',
        job,
        vpid: this.deps.router.vpid,
        stragglers: [],
      });
    this.deps.trace.timeline?.(1, 'teardown');
    this.local.life.end(terms);
  }

  /** To look at a job must not end it. The HNP shows this host as one that did not answer. */
  private sendStatusIfPossible(request: Of<'status_request'>): void {
    try {
      this.sendStatus(request);
    } catch (error) {
      this.deps.trace.odls?.(1, `no status: ${stackOf(error)}`);
    }
  }

  private sendStatus({ job, id, detail }: Of<'status_request'>): void {
    const { router } = this.deps;
    const collectives = this.collectives.pending();
    const send = (procs: ProcStatus[]): void =>
      router.report({ type: 'status', job, id, vpid: router.vpid, procs, collectives });
    if (this.local) this.local.status(detail, send);
    else send([]);
  }
}
