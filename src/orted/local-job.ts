// The part of a job that has processes on this host. It joins odls, iof and the PMI server.

import type { Environment } from '../core/byte-text.ts';
import type { HostFailure, ProcFailure, RelayedSignal } from '../core/failure.ts';
import type { ProcId, Rank } from '../core/ids.ts';
import type { LaunchError } from '../core/io.ts';
import type { JobSettings } from '../core/job-settings.ts';
import type { HnpReply, PmiServer } from '../core/pmi-runtime.ts';
import type { World } from '../core/world.ts';
import type { Collectives } from '../grpcomm/collectives.ts';
import { DirectModex } from '../grpcomm/direct-modex.ts';
import { OUTPUT_WINDOW, type OutputRelay } from '../iof/output-relay.ts';
import { Absentees } from '../odls/absentees.ts';
import { ExitReports } from '../odls/exit-reports.ts';
import { LocalProcs, type Ending, type LocalProc } from '../odls/local-procs.ts';
import { givenEnvironment } from '../odls/rank-environment.ts';
import type { ProcessEvents, Session, Shepherd } from '../odls/site.ts';
import { createOrderMaker, readsStdin, type OrderMaker } from '../odls/spawn-orders.ts';
import { Teardown } from '../odls/teardown.ts';
import { PendingReplies } from '../routed/pending-replies.ts';
import type { JobSurroundings } from './job-surroundings.ts';
import { createPmiRuntime } from './pmi-bridge.ts';
import { RankChannels } from './rank-channels.ts';

export class LocalJob {
  readonly shepherd: Shepherd;
  readonly procs: LocalProcs;
  readonly channels: RankChannels;
  readonly teardown: Teardown;
  readonly modex: DirectModex;
  readonly replies = new PendingReplies<HnpReply>();
  server?: PmiServer;
  private session?: Session;
  private readonly untilReady: ((server: PmiServer) => void)[] = [];
  private readonly exits: ExitReports;
  private readonly absentees: Absentees;
  /** By world: how many of its processes have yet to be launched. */
  private readonly unlaunched = new Map<number, number>();
  private readonly readers: ProcId[] = [];
  private suspended = false;
  private onGone?: () => void;
  private readonly failuresReported = new Set<string>();

  constructor(
    private readonly around: JobSurroundings,
    private readonly settings: JobSettings,
    private readonly login: Environment,
    private readonly collectives: Collectives,
    relay: OutputRelay,
  ) {
    const { job, router, clock, trace, site, worlds } = around;
    const { TMPDIR } = givenEnvironment(login, settings, worlds[0]!.apps[0]!);
    this.channels = new RankChannels(around, relay, this);
    this.shepherd = site.openShepherd(settings.marker, TMPDIR, this.processEvents(), this.channels);
    this.shepherd.grant(OUTPUT_WINDOW);
    this.modex = new DirectModex(job, router, trace);
    this.exits = new ExitReports(clock, (batch) =>
      router.report({ type: 'procs_ended', job, vpid: router.vpid, ...batch }),
    );
    this.procs = new LocalProcs(this.shepherd, settings.requireFinalize, trace, {
      launched: (local, failure) => this.launched(local, failure),
      failed: (failure) => this.fail(failure),
      ended: (local, ending) => this.ended(local, ending),
    });
    this.absentees = new Absentees(this.procs, clock, (failure) => this.fail(failure));
    this.teardown = new Teardown(this.shepherd, this.procs, clock, trace, (confirmation) => {
      this.channels.lines.releaseAll();
      trace.timeline?.(1, '');
      relay.forward({ type: 'job_clean', job, vpid: router.vpid, ...confirmation });
    });
    for (const world of worlds.slice(0, -1)) this.whenReady((server) => server.addWorld(world));
  }

  whenReady(action: (server: PmiServer) => void): void {
    if (this.server) action(this.server);
    else this.untilReady.push(action);
  }

  addWorld(world: World, ranks: readonly Rank[], stopped: boolean): void {
    const { settings, login } = this;
    const { router, site, trace } = this.around;
    let makeOrder: OrderMaker;
    if (ranks.length > 0) this.unlaunched.set(world.index, ranks.length);
    for (const [localRank, rank] of ranks.entries()) {
      const nodeRank = this.procs.bySlot.length;
      this.procs.add(world.firstProc + rank, world.index, () => makeOrder(rank, localRank, nodeRank));
      if (readsStdin({ settings, world }, rank)) this.readers.push(world.firstProc + rank);
    }
    this.whenReady((server) => {
      server.addWorld(world);
      const here = { settings, world, vpid: router.vpid, localSize: ranks.length, session: this.session! };
      makeOrder = createOrderMaker({ ...here, site, login, server, trace });
    });
    if (stopped) this.procs.excuse();
    this.startMore();
  }

  cancelWorld(world: number): void {
    const first = this.procs.bySlot.findIndex((local) => local.world === world);
    const last = this.procs.bySlot.findLastIndex((local) => local.world === world);
    this.procs.excuse(world);
    if (first >= 0) this.shepherd.signal('SIGKILL', true, [first, last + 1]);
  }

  /** A rank's children never asked for SIGUSR1, and would die of it; but all of them must stop and go on. */
  relaySignal(signal: RelayedSignal): void {
    const jobControl = signal === 'SIGSTOP' || signal === 'SIGCONT';
    this.shepherd.signal(signal, jobControl);
    if (jobControl) this.suspended = signal === 'SIGSTOP';
    this.startMore();
  }

  /** Nobody is left to hear of the job. Calls back once nothing of it remains here. */
  abandon(gone: () => void): void {
    if (this.teardown.gone) return gone();
    this.onGone = gone;
    this.shepherd.abandon();
  }

  private failHost(error: LaunchError): void {
    this.fail({ kind: 'host', vpid: this.around.router.vpid, ...error });
  }

  /** The HNP needs only the first failure of a kind: it counts the rest from the exits. */
  fail(failure: ProcFailure | HostFailure): void {
    if (this.failuresReported.has(failure.kind)) return;
    this.failuresReported.add(failure.kind);
    this.around.router.report({ type: 'job_failed', job: this.around.job, failure });
  }

  private startMore(): void {
    this.procs.pause(this.suspended || !this.server);
    this.procs.startMore();
  }

  private processEvents(): ProcessEvents {
    return {
      ready: (session) => {
        this.session = session;
        const { collectives, modex, replies, procs, shepherd } = this;
        const server = this.around.createPmiServer(
          createPmiRuntime(this.around, session, { collectives, modex, replies, procs, shepherd }),
        );
        this.server = server;
        for (const action of this.untilReady.splice(0)) action(server);
        this.startMore();
      },
      started: (slot, pid) => this.procs.started(slot, pid),
      notStarted: (slot, error) => this.procs.notStarted(slot, error),
      exited: (slot, code, signal) => this.procs.exited(slot, code, signal),
      empty: (slots) => this.teardown.empty(slots),
      broken: (error) => this.failHost(error),
      done: () => {
        this.teardown.done();
        this.onGone?.();
      },
    };
  }

  private launched({ world }: LocalProc, failure?: ProcFailure): void {
    const { job, router, trace } = this.around;
    const left = this.unlaunched.get(world)! - 1;
    this.unlaunched.set(world, left);
    if (world > 0 && (failure || left === 0))
      router.report({ type: 'world_started', job, vpid: router.vpid, world, failure });
    if (world > 0) return;
    if (failure) this.fail(failure);
    if (left > 0) return;
    trace.timeline?.(1, 'run');
    this.channels.stdin.open(this.readers);
  }

  private ended(local: LocalProc, ending: Ending): void {
    this.server?.procEnded(local.proc);
    if (this.settings.requireFinalize) this.absentees.ended(local);
    this.exits.add(local.proc, ending, this.procs.allEnded);
    if (!this.procs.allEnded) return;
    this.around.trace.timeline?.(1, 'ranks ended');
    this.teardown.review();
  }
}
