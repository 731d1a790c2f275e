// Starts one attempt at a request, and hands each of its daemons' messages to the part that it is for.

import { HNP_VPID, type JobId } from '../core/ids.ts';
import type { JobSettings } from '../core/job-settings.ts';
import type { OutputSource, StreamName } from '../core/output.ts';
import type { HnpReply } from '../core/pmi-runtime.ts';
import { valuesOf } from '../core/ranges.ts';
import type { Trace } from '../core/trace.ts';
import { costOf, type OutputMessage } from '../iof/output-relay.ts';
import { sortEnvironment } from '../odls/forwarding.ts';
import type { Placement } from '../rmaps/index.ts';
import { placeSpawn } from '../rmaps/standing.ts';
import type { Of, OutputChunk } from '../wire/messages.ts';
import { HelpMessages } from './help-messages.ts';
import type { Hnp } from './hnp.ts';
import { Job } from './job.ts';
import { NameService } from './name-service.ts';
import type { JobRequest } from './request.ts';
import type { RunEvent } from './run-protocol.ts';
import { Spawns } from './spawns.ts';
import { StatusQueries } from './status.ts';
import type { StdinSource } from './stdin-source.ts';
import { nextWorld } from './worlds.ts';

export type AttemptMessage = Of<
  'world_started' | 'job_failed' | 'procs_ended' | 'suspended' | 'stdin_taken' | 'help' | 'request' | 'status'
>;

export interface AttemptPlan extends Pick<JobSettings, 'attempt' | 'levels' | 'torchMaster'> {
  readonly id: JobId;
  readonly request: JobRequest;
  readonly placement: Placement;
  readonly trace: Trace;
  readonly stdin: StdinSource;
  emit(event: RunEvent): void;
  ending(): void;
  done(): void;
}

export class Attempt {
  readonly job: Job;
  readonly queries: StatusQueries;
  readonly help: HelpMessages;
  private readonly spawns: Spawns;
  private readonly names = new NameService();
  private unsuspended = new Set<number>();
  /** Output that mpirun has been sent, and has not written yet. */
  unconsumed = 0;
  private outputSeen = false;

  constructor(
    private readonly hnp: Hnp,
    private readonly plan: AttemptPlan,
  ) {
    const { id, request, placement, trace, attempt, levels, torchMaster } = plan;
    const { router, daemons, clock } = hnp;
    const { everywhere, thisHost } = sortEnvironment(request.environment);
    const { prefix, stdin, pty, maxRestarts, params } = request;
    const settings: JobSettings = {
      marker: hnp.randomHex(8),
      environment: everywhere,
      requireFinalize: !params.orte_allowed_exit_without_sync,
      spareProbing: params.odls_spare_probing && !daemons.up().some(({ facts }) => facts!.hasFabricDevices),
      ...{ prefix, stdin, pty, maxRestarts, attempt, levels, torchMaster },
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
    this.help = new HelpMessages(clock, params.orte_base_help_aggregate, (text) =>
      plan.emit({ type: 'print', stream: 'stderr', text }),
    );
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
      case 'help':
        return this.help.add(message.topic, message.text);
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
      chunks: message.chunks.map((chunk) => this.attribute(chunk)),
    });
  }

  private attribute([proc, stream, bytes]: OutputChunk): [OutputSource, StreamName, Uint8Array] {
    const { procs } = this.job;
    const source = procs.sourceOf(proc);
    if (stream === 'stdout') return [source, stream, bytes];
    return [
      source,
      stream,
      this.help.filter(bytes, source, this.hnp.daemons.get(procs.vpidOf(proc)).facts!.hostname),
    ];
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
