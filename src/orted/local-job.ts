// The part of a job that has processes on this host. It joins odls, iof and the PMI server.

import { constants } from 'node:os';
import { posix } from 'node:path';
import { defined } from '../core/assert.ts';
import type { ByteText, Environment } from '../core/byte-text.ts';
import {
  reactionLevel,
  type HostFailure,
  type ProcFailure,
  type RelayedSignal,
  type StopSignal,
} from '../core/failure.ts';
import { HNP_VPID, type ProcId, type Rank } from '../core/ids.ts';
import type { Cancel, LaunchError } from '../core/io.ts';
import type { JobSettings } from '../core/job-settings.ts';
import { Latch } from '../core/latch.ts';
import type { HnpReply, PmiServer } from '../core/pmi-runtime.ts';
import type { Detail, ProcStatus } from '../core/proc-status.ts';
import { rankLimits } from '../core/process-setup.ts';
import { deadline } from '../core/timers.ts';
import type { World } from '../core/world.ts';
import type { Collectives } from '../grpcomm/collectives.ts';
import { DirectModex } from '../grpcomm/direct-modex.ts';
import { OUTPUT_WINDOW, type OutputRelay } from '../iof/output-relay.ts';
import { AbsenceWatch } from '../odls/absence-watch.ts';
import { ExitReports } from '../odls/exit-reports.ts';
import { directoriesToCheck, mergeEnvironments } from '../odls/forwarding.ts';
import { HeartbeatFiles } from '../odls/heartbeat-files.ts';
import { LocalProcs, type Ending, type LocalProc } from '../odls/local-procs.ts';
import { Postmortem } from '../odls/postmortem.ts';
import { givenEnvironment } from '../odls/rank-environment.ts';
import type { Lookups, ProcessEvents, Session, Shepherd } from '../odls/host-services.ts';
import {
  createOrderMaker,
  findApps,
  readsStdin,
  summarize,
  type FoundApps,
  type OrderMaker,
} from '../odls/spawn-orders.ts';
import { LocalLifeCycle } from '../odls/life-cycle.ts';
import { PendingReplies } from '../routed/pending-replies.ts';
import type { JobDependencies } from './job-dependencies.ts';
import { createPmiRuntime } from './pmi-bridge.ts';
import { PreloadReceiver } from './preload-receiver.ts';
import { ProcReports } from './proc-reports.ts';
import { RankChannels } from './rank-channels.ts';

/** A start that a file system has held up for this long is named in a notice. */
const SLOW_START_MS = 10_000;

/** Not loopback. net.isIP takes 2 ms to compile its pattern. */
const OUTER_ADDRESS = /^(?!127\.)[\da-f]*[.:][\da-f.:]+$/;

/** The user may have named a file of their own. */
function heartbeatFilesOf(apps: FoundApps, { heartbeatFile }: Session): ByteText[] {
  return [...apps.values()].flatMap((app) =>
    'reason' in app ? [] : posix.resolve(app.program.cwd, app.given.ORTE_HEARTBEAT_FILE || heartbeatFile),
  );
}

export class LocalJob {
  readonly shepherd: Shepherd;
  readonly procs: LocalProcs;
  readonly channels: RankChannels;
  readonly life: LocalLifeCycle;
  readonly modex: DirectModex;
  readonly replies = new PendingReplies<HnpReply>();
  readonly ready = new Latch<{ readonly session: Session; readonly server: PmiServer }>();
  readonly preload?: PreloadReceiver;
  /** Unset while --stop-in-init holds the ranks. */
  readonly released = new Latch<true>();
  /** The job's variables on this host. */
  private readonly environment = new Latch<Environment>();
  private readonly lookups: Lookups;
  private readonly exits: ExitReports;
  private readonly absenceWatch: AbsenceWatch;
  private readonly reports: ProcReports;
  private readonly postmortem: Postmortem;
  private readonly heartbeats?: HeartbeatFiles;
  /** By world: how many of its processes have yet to be launched. */
  private readonly unlaunched = new Map<number, number>();
  private readonly readers: ProcId[] = [];
  /** What the start was waiting for is noted before the job's signal ends that wait. */
  private stuckWhenStopped?: string;
  private cancelSlowStart?: Cancel;
  private onGone?: () => void;
  private readonly failuresReported = new Set<string>();

  constructor(
    private readonly deps: JobDependencies,
    private readonly settings: JobSettings,
    login: Environment,
    private readonly collectives: Collectives,
    relay: OutputRelay,
  ) {
    const { job, router, clock, trace, host, worlds } = deps;
    const { vpid } = router;
    this.lookups = host.openLookups(clock);
    this.channels = new RankChannels(deps, settings, relay, this);
    this.shepherd = host.openShepherd(settings.marker, clock, this.processEvents(), this.channels);
    this.shepherd.grant(OUTPUT_WINDOW);
    this.modex = new DirectModex(job, router, trace);
    this.exits = new ExitReports(clock, (batch) =>
      router.report({ type: 'procs_ended', job, vpid, ...batch }),
    );
    this.procs = new LocalProcs(this.shepherd, settings.requireFinalize, trace, {
      launched: (local, failure) => this.launched(local, failure),
      failed: (failure) => {
        this.fail(failure);
        this.postmortem.examine(failure, this.procs.get(failure.proc));
      },
      initialized: (local) => this.reports.initialized(local),
      ended: (local, ending) => this.ended(local, ending),
    });
    this.reports = new ProcReports(deps, settings, this.procs, this.shepherd);
    this.postmortem = new Postmortem(
      this.lookups,
      clock,
      rankLimits(settings.setup.limits, host.limits).core > 0,
    );
    this.absenceWatch = new AbsenceWatch(this.procs, clock, (failure) => this.fail(failure));
    this.life = new LocalLifeCycle(this.shepherd, this.procs, clock, trace, {
      isHeldBack: () => relay.takeStandstill(),
      lingering: (busy) => router.report({ type: 'lingering', job, vpid, busy }),
      confirmed: (confirmation) => {
        this.cancelSlowStart?.();
        this.heartbeats?.close();
        this.channels.lines.releaseAll();
        trace.timeline?.(1, '');
        const used = this.reports.used();
        this.postmortem.whenDone((coreDump) =>
          relay.forward({ type: 'job_clean', job, vpid, ...confirmation, used, coreDump }),
        );
      },
    });
    const touched = (): void => router.report({ type: 'job_progress', job });
    if (settings.stallMs)
      this.heartbeats = new HeartbeatFiles(this.lookups, clock, settings.stallMs, touched);
    if (!settings.holdsInInit) this.released.set(true);
    const failHere = (error: LaunchError): void => this.fail({ kind: 'host', vpid, ...error });
    if (settings.preloads) this.preload = new PreloadReceiver(deps, this.shepherd, this.ready, failHere);
    for (const world of worlds.slice(0, -1)) this.ready.when(({ server }) => server.addWorld(world));
    this.environment.when((environment) => {
      const { TMPDIR } = givenEnvironment(environment, settings, defined(defined(worlds[0]).apps[0]));
      const limits = rankLimits(settings.setup.limits, host.limits);
      this.shepherd.openSession(TMPDIR, { ...settings.setup, limits });
    });
    this.settleEnvironment(login);
  }

  get server(): PmiServer | undefined {
    return this.ready.value?.server;
  }

  addWorld(world: World, ranks: readonly Rank[]): void {
    const { settings } = this;
    const { vpid } = this.deps.router;
    const { facts } = this.deps.host;
    let makeOrder: OrderMaker | undefined;
    for (const [localRank, rank] of ranks.entries()) {
      const nodeRank = this.procs.byNodeRank.length;
      this.procs.add(world.firstProc + rank, world.index, () => makeOrder?.(rank, localRank, nodeRank));
      if (readsStdin({ settings, world }, rank)) this.readers.push(world.firstProc + rank);
    }
    this.ready.when(({ server }) => server.addWorld(world));
    if (ranks.length === 0) return;
    if (this.life.signal) return this.procs.cancelUnstarted();
    this.unlaunched.set(world.index, ranks.length);
    this.watchStart();
    this.findApps(world, ranks, (apps) =>
      this.ready.when(({ session, server }) => {
        const preloadDir = this.preload?.directory.value;
        const here = { settings, world, vpid, localSize: ranks.length, facts, session, preloadDir };
        makeOrder = createOrderMaker(here, server, apps);
        for (const path of this.heartbeats ? heartbeatFilesOf(apps, session) : []) this.heartbeats?.add(path);
        this.procs.startMore();
      }),
    );
  }

  cancelWorld(world: number): void {
    const first = this.procs.byNodeRank.findIndex((local) => local.world === world);
    const last = this.procs.byNodeRank.findLastIndex((local) => local.world === world);
    this.procs.markKilledByUs(world);
    if (first >= 0) this.shepherd.kill(first, last + 1);
    this.procs.startMore();
  }

  stop(signal: StopSignal): void {
    this.stuckWhenStopped = this.stuckOn;
    this.life.stop(signal);
  }

  /** Cuts the grace period short. */
  hurry(): void {
    this.postmortem.finish();
    this.life.hurry();
  }

  relaySignal(signal: RelayedSignal): void {
    this.shepherd.relay(signal);
    if (signal === 'SIGSTOP' || signal === 'SIGCONT') this.procs.isPaused = signal === 'SIGSTOP';
    this.procs.startMore();
  }

  status(detail: Detail, done: (statuses: ProcStatus[]) => void): void {
    const { stuckOn } = this;
    const complete = (status: ProcStatus): ProcStatus => ({
      ...status,
      note: status.phase === 'starting' && stuckOn ? `the file system of ${stuckOn}` : status.note,
      stdinTaken: this.channels.stdin.takenBy(status.proc),
    });
    this.reports.status(detail, (statuses) => done(statuses.map(complete)));
  }

  /** Kills the job without reporting to the HNP. Calls back once nothing of it remains here. */
  abandon(gone: () => void): void {
    if (this.life.isShepherdGone) return gone();
    this.onGone = gone;
    this.shepherd.abandon();
  }

  /** Unless the job survives them, the HNP needs only the first failure of a kind: it counts the rest from the exits. */
  fail(failure: ProcFailure | HostFailure): void {
    const key = `${failure.kind} ${reactionLevel(failure)}`;
    if (this.failuresReported.has(key) && !this.settings.survivesLosses) return;
    this.failuresReported.add(key);
    this.deps.router.report({ type: 'job_failed', job: this.deps.job, failure });
  }

  private get stuckOn(): string | undefined {
    return this.lookups.stuckOn() ?? this.shepherd.stuckOn();
  }

  private findApps(world: World, ranks: readonly Rank[], done: (apps: FoundApps) => void): void {
    const { settings, lookups } = this;
    const { job, router, trace, host } = this.deps;
    const found = (apps: FoundApps): void => {
      router.report({
        type: 'programs_found',
        job,
        vpid: router.vpid,
        world: world.index,
        programs: summarize(apps),
      });
      done(apps);
    };
    const find = (preloadDir?: ByteText): void =>
      this.environment.when((environment) =>
        findApps(
          {
            settings,
            environment,
            lookups,
            trace,
            facts: host.facts,
            isCallersHost: router.vpid === HNP_VPID,
            preloadDir,
          },
          world,
          ranks,
          found,
        ),
      );
    if (this.preload) this.preload.directory.when(find);
    else find();
  }

  private settleEnvironment(login: Environment): void {
    const { host } = this.deps;
    const { environment: everywhere, fallbacks } = this.settings;
    const namesThisHost = (value: ByteText): boolean =>
      value === host.facts.hostname || (OUTER_ADDRESS.test(value) && host.ownAddresses().includes(value));
    const directories = directoriesToCheck(login, fallbacks);
    this.lookups.findWritable(directories, (writable) => {
      const missing = directories.filter((path) => !writable.includes(path));
      this.environment.set(mergeEnvironments({ everywhere, fallbacks }, { login, missing, namesThisHost }));
    });
  }

  private watchStart(): void {
    const { job, router, clock } = this.deps;
    this.cancelSlowStart?.();
    this.cancelSlowStart = deadline(clock, SLOW_START_MS, () => {
      const path = this.stuckOn;
      if (path && !this.procs.isPaused) router.report({ type: 'start_stuck', job, vpid: router.vpid, path });
    });
  }

  private openServer(session: Session): void {
    const { collectives, modex, replies, procs, shepherd, absenceWatch, channels, settings } = this;
    const services = {
      collectives,
      modex,
      replies,
      procs,
      shepherd,
      absenceWatch,
      channels,
      settings,
      lookups: this.lookups,
      released: this.released,
    };
    this.ready.set({
      session,
      server: this.deps.createPmiServer(createPmiRuntime(this.deps, session, services)),
    });
  }

  private processEvents(): ProcessEvents {
    const { job, router } = this.deps;
    const { vpid } = router;
    return {
      ready: (session) => this.openServer(session),
      started: (nodeRank, pid) => this.procs.started(nodeRank, pid),
      notStarted: (nodeRank, error) => this.procs.notStarted(nodeRank, error),
      signalled: (exiting) => {
        const signal = defined(this.life.signal);
        this.procs.signalled(constants.signals[signal], exiting);
        router.report({ type: 'job_signalled', job, vpid, stuckOn: this.stuckWhenStopped });
      },
      clientGone: (nodeRank) => this.absenceWatch.disconnected(defined(this.procs.byNodeRank[nodeRank])),
      exited: (...exit) => this.procs.exited(...exit),
      empty: (started) => this.life.shepherdEmpty(started),
      broken: (error) => this.fail({ kind: 'host', vpid, ...error }),
      removed: () => this.life.filesRemoved(),
      done: () => {
        this.life.shepherdGone();
        this.onGone?.();
      },
    };
  }

  private launched(local: LocalProc, failure?: ProcFailure): void {
    const { job, router, trace, clock } = this.deps;
    const { world } = local;
    local.heardAt = clock.now();
    const left = defined(this.unlaunched.get(world)) - 1;
    this.unlaunched.set(world, left);
    if (world > 0 ? failure || left === 0 : left === 0 && this.settings.measures)
      router.report({ type: 'world_started', job, vpid: router.vpid, world, failure });
    if (world > 0) return;
    if (failure) this.fail(failure);
    if (left > 0) return;
    trace.timeline?.(1, 'run');
    this.channels.stdin.open(this.readers);
  }

  private ended(local: LocalProc, ending: Ending): void {
    this.server?.procEnded(local.proc);
    if (this.settings.requireFinalize) this.absenceWatch.ended(local);
    this.exits.add(local, ending, this.procs.allEnded);
    if (!this.procs.allEnded) return;
    this.deps.trace.timeline?.(1, 'ranks ended');
    this.life.review();
  }
}
