// One attempt at a job, from add_local_procs to the last host's confirmation. This is the error policy:
// the first failure ends the job, and is its cause unless it proves to be a reaction to another.

import { reactionLevel, type Failure, type RelayedSignal, type StopSignal } from '../core/failure.ts';
import type { JobId, Vpid } from '../core/ids.ts';
import type { Cancel, Clock } from '../core/io.ts';
import type { JobSettings } from '../core/job-settings.ts';
import type { Collective } from '../core/pmi-runtime.ts';
import type { Straggler } from '../core/proc-status.ts';
import { subtract, valuesOf, type Ranges } from '../core/ranges.ts';
import { deadline } from '../core/timers.ts';
import type { Trace } from '../core/trace.ts';
import type { World } from '../core/world.ts';
import type { Router } from '../routed/router.ts';
import type { DaemonMessage, Of } from '../wire/messages.ts';
import type { DaemonTable } from './daemon-table.ts';
import { JobProcs } from './job-procs.ts';
import type { JobRequest } from './request.ts';

/** How long past the grace period a host may take to confirm. A daemon gives up on SIGKILL sooner. */
const CONFIRM_MS = 10_000;
/** The same, when the user has said that they will wait no longer. */
const HURRIED_CONFIRM_MS = 3000;

/** `finishing` follows success and waits as long as the hosts live; `stopping` has a deadline. */
type JobState = 'running' | 'finishing' | 'stopping' | 'done';
type JobEvent = 'ranks ended' | 'failure' | 'confirmed' | 'deadline';

const TRANSITIONS: Record<JobState, Partial<Record<JobEvent, JobState>>> = {
  running: { 'ranks ended': 'finishing', failure: 'stopping' },
  finishing: { failure: 'stopping', confirmed: 'done' },
  stopping: { confirmed: 'done', deadline: 'done' },
  done: {},
};

export interface JobContext {
  readonly id: JobId;
  readonly request: JobRequest;
  readonly settings: JobSettings;
  readonly router: Router;
  readonly daemons: DaemonTable;
  readonly clock: Clock;
  readonly trace: Trace;
  stalledCollectives(): Collective[];
  /** True if confirmations may be waiting behind output. */
  outputFlowing(): boolean;
  worldAdded(world: World): void;
  /** end_job has been sent. */
  ending(): void;
  done(): void;
}

export class Job {
  state: JobState = 'running';
  cause?: Failure;
  readonly procs: JobProcs;
  /** Those with processes, and those on the way to them. */
  daemons: Ranges = [];
  /** Hosts that have yet to confirm, and those that never will or could not clean up, with the reason. */
  readonly awaited = new Set<Vpid>();
  readonly unclean = new Map<Vpid, string | undefined>();
  readonly stragglers: (Straggler & { readonly vpid: Vpid })[] = [];
  /** The paths that kept ranks from starting. */
  readonly stuckPaths = new Map<Vpid, string>();
  /** What goes wrong on these from now on comes after the job's end, and is not its cause. */
  private readonly signalledHosts = new Set<Vpid>();
  /** The cause is what stopped the job, so a report that was merely slower may still take its place. */
  private isCauseOpen = false;
  private cancelDeadline?: Cancel;

  constructor(readonly context: JobContext) {
    this.procs = new JobProcs(context.daemons);
  }

  xcast(message: DaemonMessage): void {
    this.context.router.xcast(this.daemons, message);
  }

  addWorld(world: World): void {
    const { id, settings, router, daemons } = this.context;
    const earlier = [...this.procs.worlds];
    const before = this.daemons;
    this.procs.addWorld(world);
    this.daemons = daemons.withAncestors(this.procs.hosts);
    for (const vpid of this.procs.hosts) this.awaited.add(vpid);
    const newcomers = earlier.length > 0 ? valuesOf(subtract(this.daemons, before)) : [];
    if (newcomers.length > 0) {
      const route = daemons.withAncestors(newcomers);
      for (const known of earlier)
        router.xcast(route, { type: 'add_local_procs', job: id, settings, world: known });
    }
    this.xcast({ type: 'add_local_procs', job: id, settings, world });
    this.context.worldAdded(world);
  }

  fail(failure: Failure): void {
    if (this.state === 'done') return;
    const { trace, request } = this.context;
    trace.errmgr?.(1, `${this.cause ? 'a later' : 'the first'} failure is of kind ${failure.kind}`);
    if (failure.kind === 'exit' && !request.params.orte_abort_on_non_zero_status) {
      this.cause ??= failure;
      return;
    }
    if (!this.cause) this.isCauseOpen = true;
    if (!this.cause || (this.isCauseOpen && this.explains(failure, this.cause))) this.cause = failure;
    this.advance('failure', failure.kind === 'interrupted' ? failure.signal : 'SIGTERM');
  }

  signalled({ vpid, stuckOn }: Of<'job_signalled'>): void {
    this.signalledHosts.add(vpid);
    if (stuckOn !== undefined) this.stuckPaths.set(vpid, stuckOn);
  }

  /** Daemons report only those failures of ranks that came before our signal. */
  private explains(failure: Failure, cause: Failure): boolean {
    const cameFirst = 'proc' in failure || ('vpid' in failure && !this.signalledHosts.has(failure.vpid));
    return cameFirst && reactionLevel(failure) < reactionLevel(cause);
  }

  /** Ends the job on every host, and waits for none. */
  abandon(): void {
    this.advance('failure');
    this.kill();
    this.cancelDeadline?.();
    this.state = 'done';
  }

  kill(): void {
    if (this.state !== 'stopping') return;
    this.xcast({ type: 'kill_job', job: this.context.id });
    this.awaitConfirmations(HURRIED_CONFIRM_MS);
  }

  relay(signal: RelayedSignal): boolean {
    if (this.state === 'running') this.xcast({ type: 'relay_signal', job: this.context.id, signal });
    return this.state === 'running';
  }

  procsEnded(message: Of<'procs_ended'>): void {
    this.procs.recordEnds(message);
    if (this.procs.live === 0) this.advance('ranks ended');
    else this.findDeserter();
  }

  /** A collective that includes a process that has exited can never complete. */
  findDeserter(): void {
    if (this.state !== 'running') return;
    const { id, router } = this.context;
    for (const { name, members } of this.context.stalledCollectives()) {
      const proc = this.procs.firstEnded(members);
      if (proc !== undefined)
        return router.send(this.procs.vpidOf(proc), { type: 'blame', job: id, proc, collective: name });
    }
  }

  confirmed({ vpid, stragglers, remains }: Of<'job_clean'>): void {
    if (!this.awaited.delete(vpid)) return;
    for (const straggler of stragglers) this.stragglers.push({ ...straggler, vpid });
    if (stragglers.some(({ busy }) => busy)) this.cause ??= { kind: 'cut-short' };
    if (remains !== undefined) {
      this.unclean.set(vpid, remains);
      this.cause ??= { kind: 'host', vpid, reason: remains };
    }
    if (this.awaited.size === 0) this.advance('confirmed');
  }

  lose(failure: Failure, subtree: readonly Vpid[]): void {
    const ours = subtree.filter((vpid) => this.awaited.delete(vpid));
    if (ours.length === 0) return;
    for (const vpid of ours) this.unclean.set(vpid, undefined);
    if (ours.some((vpid) => !this.signalledHosts.has(vpid))) this.fail(failure);
    if (this.awaited.size === 0) this.advance('confirmed');
  }

  private advance(event: JobEvent, signal: StopSignal = 'SIGTERM'): void {
    const [from, to] = [this.state, TRANSITIONS[this.state][event]];
    if (!to) return;
    const { id: job, request, trace } = this.context;
    const graceMs = request.graceSeconds * 1000;
    trace.errmgr?.(1, `job ${job}: ${from}, ${event}, now ${to}`);
    this.state = to;
    if (to === 'done') return this.conclude();
    if (to === 'stopping') this.awaitConfirmations(graceMs + CONFIRM_MS);
    // Only descendants are left by now, and the job's success was all that earned them their grace.
    if (from === 'finishing') return this.xcast({ type: 'kill_job', job });
    if (to === 'stopping') this.xcast({ type: 'stop_job', job, signal });
    this.xcast({
      type: 'end_job',
      job,
      daemons: this.daemons,
      graceMs,
      lingerMs: request.params.odls_base_linger_timeout * 1000,
      keepDescendants: request.keepDescendants && !this.cause,
    });
    this.context.ending();
  }

  private awaitConfirmations(milliseconds: number): void {
    this.cancelDeadline?.();
    this.cancelDeadline = deadline(
      this.context.clock,
      milliseconds,
      () => this.advance('deadline'),
      () => this.context.outputFlowing(),
    );
  }

  private conclude(): void {
    this.cancelDeadline?.();
    for (const vpid of this.awaited) this.unclean.set(vpid, undefined);
    this.context.done();
  }
}
