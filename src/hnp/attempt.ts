// One launch of a job: the orders that its daemons are sent, and the account of its processes and hosts.
// It decides nothing. A restart is a new attempt, with a new job id.

import type { ByteText } from '../core/byte-text.ts';
import type { RelayedSignal, StopSignal } from '../core/failure.ts';
import { HNP_VPID, type JobId, type Vpid } from '../core/ids.ts';
import type { JobSettings } from '../core/job-settings.ts';
import { vpidsOf } from '../core/layout.ts';
import type { CoreDump, Straggler } from '../core/proc-status.ts';
import type { TerminalSize } from '../core/process-setup.ts';
import { subtract, valuesOf, type Ranges } from '../core/ranges.ts';
import type { Command, World } from '../core/world.ts';
import { sortEnvironment } from '../odls/forwarding.ts';
import { findSharedAddresses } from '../odls/shared-addresses.ts';
import type { Placement } from '../rmaps/index.ts';
import type { DaemonMessage } from '../wire/messages.ts';
import type { JobContext } from './job-context.ts';
import { JobProcs } from './job-procs.ts';
import { LibrarySurvey } from './library-survey.ts';
import { PreloadSender } from './preload-sender.ts';
import { nextWorld, worldName } from './worlds.ts';

export interface AttemptPlan {
  readonly id: JobId;
  /** Counted from 0. */
  readonly number: number;
  readonly torchMaster?: JobSettings['torchMaster'];
}

const SECRET_TRIES = 100;

function chooseSecret({ hnp }: JobContext): string {
  for (let tries = 1; ; tries++) {
    const secret = hnp.randomHex(16);
    if (tries === SECRET_TRIES || !hnp.connections.isFamilyTaken(worldName(secret, 0))) return secret;
  }
}

export class Attempt {
  readonly id: JobId;
  readonly procs: JobProcs;
  /** Until end_job is sent. */
  isRunning = true;
  /** Those with processes, and those on the way to them. */
  daemons: Ranges = [];
  /** The hosts that have yet to confirm their clean-up. */
  readonly awaited = new Set<Vpid>();
  /** The hosts that could not clean up, with the reason, and those that will never confirm, with none. */
  readonly unclean = new Map<Vpid, string | undefined>();
  readonly signalledHosts = new Set<Vpid>();
  readonly stragglers: (Straggler & { readonly vpid: Vpid })[] = [];
  /** The paths that kept ranks from starting. */
  readonly stuckPaths = new Map<Vpid, string>();
  readonly coreDumps: CoreDump[] = [];
  readonly libraries = new LibrarySurvey();
  /** One for each world that brought in hosts. */
  readonly preloads: PreloadSender[] = [];
  /** The hosts whose daemons were lost while they had a part in it. */
  readonly lostHosts = new Set<Vpid>();
  readonly settings: JobSettings;
  private readonly ownHostEnvironment: ByteText[];
  /** Part of each world's name, which a PMIx client must know. */
  private readonly secret: string;

  constructor(
    readonly job: JobContext,
    { id, number, torchMaster }: AttemptPlan,
    private readonly refused: (reason: string) => void,
  ) {
    const { hnp, request, levels } = job;
    const { hostname } = hnp.daemons.factsOf(HNP_VPID);
    const { everywhere, fallbacks, thisHost } = sortEnvironment(request.environment, hostname);
    const { prefix, stdin, pty, dumbTerminal, setup, maxRestarts, params } = request;
    const hosts = hnp.daemons.up().map(({ vpid }) => hnp.daemons.factsOf(vpid));
    const hasFabric = hosts.some(({ hasFabricDevices }) => hasFabricDevices);
    this.id = id;
    this.procs = new JobProcs(hnp.daemons);
    this.secret = chooseSecret(job);
    this.ownHostEnvironment = thisHost;
    this.settings = {
      marker: hnp.randomHex(8),
      transportKey: hnp.transportKey,
      environment: everywhere,
      fallbacks,
      requireFinalize: !params.orte_allowed_exit_without_sync,
      spareProbing: params.odls_spare_probing && !hasFabric,
      sharedAddresses: findSharedAddresses(hosts),
      preloads: request.preload.length > 0,
      pmiPort: request.pmiPort,
      callerPid: request.callerPid,
      setup,
      prefix,
      stdin,
      pty,
      dumbTerminal,
      maxRestarts,
      survivesLosses: request.survivesLosses,
      measures: request.measures,
      holdsInInit: request.holdsInInit,
      isInteractive: request.isInteractive,
      stallMs: request.stallSeconds && request.stallSeconds * 1000,
      attempt: number,
      levels,
      torchMaster,
    };
  }

  /** The hosts on which ranks may still run. A lost host is not among them, because it will be fenced. */
  get doubtfulHosts(): Vpid[] {
    return [...this.unclean].flatMap(([vpid, remains]) => (remains || !this.lostHosts.has(vpid) ? vpid : []));
  }

  launch(placement: Placement): void {
    const { hnp, request } = this.job;
    // Under -genvnone, ranks here get the daemon's own login, as they do on other hosts.
    if (request.environment.length > 0)
      hnp.router.send(HNP_VPID, { type: 'host_environment', job: this.id, entries: this.ownHostEnvironment });
    this.addWorld(this.nextWorld(request.commands, placement));
  }

  nextWorld(commands: readonly Command[], placement: Placement): World {
    return nextWorld(this.procs, this.secret, commands, placement);
  }

  addWorld(world: World): void {
    const { router, daemons } = this.job.hnp;
    const { id: job, settings } = this;
    const earlier = [...this.procs.worlds];
    const before = this.daemons;
    const withoutFiles = settings.preloads
      ? vpidsOf(world.layout).filter((vpid) => !this.procs.hosts.has(vpid))
      : [];
    this.procs.addWorld(world);
    this.daemons = daemons.withAncestors(this.procs.hosts);
    for (const vpid of vpidsOf(world.layout)) this.awaited.add(vpid);
    // A host that a spawn brings in must know the earlier worlds too.
    const newcomers = earlier.length > 0 ? valuesOf(subtract(this.daemons, before)) : [];
    if (newcomers.length > 0) {
      const route = daemons.withAncestors(newcomers);
      for (const known of earlier)
        router.xcast(route, { type: 'add_local_procs', job, settings, world: known });
      if (this.procs.lost.length > 0)
        router.xcast(route, { type: 'procs_lost', job, procs: this.procs.lost });
    }
    this.xcast({ type: 'add_local_procs', job, settings, world });
    if (withoutFiles.length > 0) this.preloads.push(new PreloadSender(this, withoutFiles, this.refused));
    this.job.emit({ type: 'world', index: world.index, size: world.size });
  }

  xcast(message: DaemonMessage): void {
    this.job.hnp.router.xcast(this.daemons, message);
  }

  relay(signal: RelayedSignal): void {
    if (this.isRunning) this.xcast({ type: 'relay_signal', job: this.id, signal });
  }

  openStdin(hosts: readonly Vpid[]): (bytes: Uint8Array | null) => void {
    const { router, daemons } = this.job.hnp;
    const route = daemons.withAncestors(hosts);
    return (bytes) => router.xcast(route, { type: 'stdin', job: this.id, bytes });
  }

  resize({ rows, columns }: TerminalSize): void {
    this.xcast({ type: 'resize', job: this.id, rows, columns });
  }

  stop(signal: StopSignal): void {
    this.xcast({ type: 'stop_job', job: this.id, signal });
  }

  end({ keepDescendants }: { readonly keepDescendants: boolean }): void {
    const { graceSeconds, params } = this.job.request;
    this.isRunning = false;
    this.xcast({
      type: 'end_job',
      job: this.id,
      daemons: this.daemons,
      graceMs: graceSeconds * 1000,
      lingerMs: params.odls_base_linger_timeout * 1000,
      keepDescendants,
    });
  }

  kill(): void {
    this.xcast({ type: 'kill_job', job: this.id });
  }

  /** These hosts will never confirm. */
  giveUpOn(vpids: readonly Vpid[]): void {
    for (const vpid of vpids) {
      this.awaited.delete(vpid);
      this.unclean.set(vpid, undefined);
    }
  }
}
