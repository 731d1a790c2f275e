// Starts one attempt at a request, and hands each of its daemons' messages to the part that it is for.

import { HNP_VPID, type JobId } from '../core/ids.ts';
import type { JobSettings } from '../core/job-settings.ts';
import type { HnpReply } from '../core/pmi-runtime.ts';
import { valuesOf } from '../core/ranges.ts';
import type { Scope } from '../core/scope.ts';
import type { Trace } from '../core/trace.ts';
import { costOf, type OutputMessage } from '../iof/output-relay.ts';
import { sortEnvironment } from '../odls/forwarding.ts';
import type { Placement } from '../rmaps/index.ts';
import { placeSpawn } from '../rmaps/standing.ts';
import type { Of } from '../wire/messages.ts';
import type { Hnp } from './hnp.ts';
import { Job } from './job.ts';
import { NameService } from './name-service.ts';
import { describeLingering } from './report.ts';
import type { JobRequest } from './request.ts';
import type { RunEvent } from './run-protocol.ts';
import { Spawns } from './spawns.ts';
import { StatusQueries } from './status.ts';
import type { StdinSource } from './stdin-source.ts';
import { nextWorld } from './worlds.ts';

export type AttemptMessage = Of<
  | 'world_started'
  | 'job_failed'
  | 'procs_ended'
  | 'suspended'
  | 'stdin_taken'
  | 'job_signalled'
  | 'start_stuck'
  | 'lingering'
  | 'request'
  | 'status'
>;

export interface AttemptPlan extends Pick<JobSettings, 'attempt' | 'levels' | 'torchMaster'> {
  readonly id: JobId;
  readonly request: JobRequest;
  readonly placement: Placement;
  readonly trace: Trace;
  readonly clock: Scope;
  readonly stdin: StdinSource;
  emit(event: RunEvent): void;
  ending(): void;
  done(): void;
}

export class Attempt {
  readonly job: Job;
  readonly queries: StatusQueries;
  private readonly spawns: Spawns;
  readonly names: NameService;
  private toldOfLingering = false;
  private toldOfStuckStart = false;
  private unsuspended = new Set<number>();
  /** Output that mpirun has been sent, and has not written yet. */
  unconsumed = 0;
  private outputSeen = false;

  constructor(
    private readonly hnp: Hnp,
    private readonly plan: AttemptPlan,
  ) {
    const { id, request, placement, trace, clock, attempt, levels, torchMaster } = plan;
    const { router, daemons } = hnp;
    const { hostname } = daemons.get(HNP_VPID).facts!;
    const { everywhere, fallbacks, thisHost } = sortEnvironment(request.environment, hostname);
    const { prefix, stdin, pty, dumbTerminal, setup, maxRestarts, params } = request;
    const settings: JobSettings = {
      marker: hnp.randomHex(8),
      environment: everywhere,
      requireFinalize: !params.orte_allowed_exit_without_sync,
      spareProbing: params.odls_spare_probing && !daemons.up().some(({ facts }) => facts!.hasFabricDevices),
      ...{ fallbacks, setup, prefix, stdin, pty, dumbTerminal, maxRestarts, attempt, levels, torchMaster },
    };
    this.job = new Job({
      ...{ id, request, settings, router, daemons, clock, trace },
      stalledCollectives: () => hnp.daemon.jobs.get(id)?.collectives.stalled() ?? [],
      outputFlowing: () => this.takeOutputSeen() || this.unconsumed > 0,
      worldAdded: ({ index, size }) => plan.emit({ type: 'world', index, size }),
      ending: () => plan.ending(),
      done: () => plan.done(),
    });
    const secret = hnp.randomHex(16);
    this.queries = new StatusQueries(this.job);
    this.names = new NameService(clock, (proc) => this.job.procs.hasEnded(proc));
    this.spawns = new Spawns(
      this.job,
      secret,
      (apps) => placeSpawn(request.placement, apps, hnp.machines()),
      (text) => plan.emit({ type: 'notice', text }),
    );

    // Under -genvnone, ranks here get the daemon's own login, as they do on other hosts.
    const entries = request.environment.length > 0 ? thisHost : undefined;
    if (entries) router.send(HNP_VPID, { type: 'host_environment', job: id, entries });
    this.job.addWorld(nextWorld(this.job.procs, secret, request.commands, placement));
    plan.stdin.attach(this.job);
  }

  suspend(): void {
    this.unsuspended = new Set(valuesOf(this.job.daemons));
    if (!this.job.relay('SIGSTOP')) this.plan.emit({ type: 'suspended' });
  }

  handle(message: AttemptMessage): void {
    const { job, plan } = this;
    switch (message.type) {
      case 'job_failed':
        return job.fail(message.failure);
      case 'procs_ended':
        return job.procsEnded(message);
      case 'world_started':
        return this.spawns.started(message);
      case 'suspended':
        if (this.unsuspended.delete(message.vpid) && this.unsuspended.size === 0)
          plan.emit({ type: 'suspended' });
        return;
      case 'stdin_taken':
        return plan.stdin.took(message);
      case 'job_signalled':
        return job.signalled(message);
      case 'start_stuck': {
        const text = `the ranks on ${job.procs.nameHosts([message.vpid])} cannot start yet: the file system of ${message.path} does not answer`;
        if (!this.toldOfStuckStart) plan.emit({ type: 'notice', text });
        this.toldOfStuckStart = true;
        return;
      }
      case 'lingering':
        if (!this.toldOfLingering) plan.emit({ type: 'notice', text: describeLingering(job, message) });
        this.toldOfLingering = true;
        return;
      case 'request':
        return this.serve(message);
      case 'status':
        return this.queries.answer(message);
    }
  }

  output(message: OutputMessage): void {
    if (message.type === 'job_clean') return this.job.confirmed(message);
    const cost = costOf(message);
    this.unconsumed += cost;
    this.outputSeen = true;
    this.plan.emit({
      type: 'output',
      job: message.job,
      cost,
      chunks: message.chunks.map(([proc, ...content]) => [this.job.procs.sourceOf(proc), ...content]),
    });
  }

  private serve({ job, id, vpid, proc, request }: Of<'request'>): void {
    const answer = (reply: HnpReply): void => this.hnp.router.send(vpid, { type: 'reply', job, id, reply });
    if (request.kind === 'spawn') this.spawns.spawn(proc, request, answer);
    else this.names.handle(proc, request, answer);
  }

  private takeOutputSeen(): boolean {
    const seen = this.outputSeen;
    this.outputSeen = false;
    return seen;
  }
}
