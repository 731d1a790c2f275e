// Takes what the daemons say about one attempt. It keeps the attempt's account, passes facts on to the life
// cycle, and hands requests to the service that answers them.

import type { Failure, HostLoss } from '../core/failure.ts';
import type { Vpid } from '../core/ids.ts';
import type { HnpReply } from '../core/pmi-runtime.ts';
import { valuesOf } from '../core/ranges.ts';
import { costOf, type OutputMessage } from '../iof/output-relay.ts';
import type { Of } from '../wire/messages.ts';
import type { Attempt } from './attempt.ts';
import type { Fact } from './errmgr.ts';
import { NameService } from './name-service.ts';
import { ProgramSurvey } from './program-survey.ts';
import { describeLingering, describeStuckStart } from './report.ts';
import { Spawns } from './spawns.ts';
import { StatusQueries } from './status.ts';

export type AttemptMessage = Of<
  | 'preload_stored'
  | 'programs_found'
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

export interface AttemptEvents {
  report(fact: Fact): void;
  ranksEnded(): void;
  /** Every host has confirmed its clean-up, or is lost. */
  hostsAccountedFor(): void;
}

export class AttemptInbox {
  readonly queries: StatusQueries;
  /** Output that mpirun has been sent, and has not written yet. */
  unconsumed = 0;
  private readonly spawns: Spawns;
  private readonly survey: ProgramSurvey;
  private readonly names: NameService;
  private readonly noticesGiven = new Set<AttemptMessage['type']>();
  private unsuspended = new Set<Vpid>();
  private outputSeen = false;

  constructor(
    readonly attempt: Attempt,
    private readonly events: AttemptEvents,
  ) {
    this.queries = new StatusQueries(attempt);
    this.spawns = new Spawns(attempt);
    this.survey = new ProgramSurvey(attempt.procs);
    this.names = new NameService(attempt.job.clock, (proc) => attempt.procs.hasEnded(proc));
  }

  receive(message: AttemptMessage): void {
    const { attempt } = this;
    switch (message.type) {
      case 'job_failed':
        return this.failed(message.failure);
      case 'procs_ended':
        attempt.procs.recordEnds(message);
        return attempt.procs.live === 0 ? this.events.ranksEnded() : this.checkStalledCollectives();
      case 'preload_stored':
        return attempt.preloads.forEach((sender) => sender.hostStored(message));
      case 'programs_found':
        return this.survey.add(message).forEach((text) => attempt.job.emit({ type: 'notice', text }));
      case 'world_started':
        return this.spawns.started(message);
      case 'suspended':
        return this.hostSuspended(message.vpid);
      case 'stdin_taken':
        return attempt.job.stdin.took(message);
      case 'job_signalled':
        attempt.signalledHosts.add(message.vpid);
        if (message.stuckOn !== undefined) attempt.stuckPaths.set(message.vpid, message.stuckOn);
        return;
      case 'start_stuck':
        return this.noticeOnce(message.type, describeStuckStart(attempt, message));
      case 'lingering':
        return this.noticeOnce(message.type, describeLingering(attempt, message));
      case 'request':
        return this.serve(message);
      case 'status':
        return this.queries.answer(message);
    }
  }

  receiveOutput(message: OutputMessage): void {
    if (message.type === 'job_clean') return this.hostConfirmed(message);
    const { job, procs } = this.attempt;
    const cost = costOf(message);
    this.unconsumed += cost;
    this.outputSeen = true;
    job.emit({
      type: 'output',
      job: message.job,
      cost,
      chunks: message.chunks.map(([proc, ...content]) => [procs.sourceOf(proc), ...content]),
    });
  }

  /** True if output has come since the last call, or still waits for its reader. */
  isOutputFlowing(): boolean {
    const seen = this.outputSeen;
    this.outputSeen = false;
    return seen || this.unconsumed > 0;
  }

  hostsLost(failure: HostLoss, subtree: readonly Vpid[]): void {
    const { awaited, signalledHosts, procs } = this.attempt;
    if (!subtree.some((vpid) => procs.hosts.has(vpid))) return;
    const unconfirmed = subtree.filter((vpid) => awaited.has(vpid));
    const wasRunning = unconfirmed.some((vpid) => !signalledHosts.has(vpid));
    this.attempt.giveUpOn(unconfirmed);
    this.events.report({ type: 'host lost', failure, wasRunning });
    if (awaited.size === 0) this.events.hostsAccountedFor();
  }

  /** A collective that includes a process that has exited can never complete. Its daemon knows how it exited. */
  checkStalledCollectives(): void {
    const { id, job, procs, isRunning } = this.attempt;
    if (!isRunning) return;
    for (const { name, members } of job.hnp.stalledCollectives(id)) {
      const proc = procs.firstEnded(members);
      if (proc !== undefined)
        return job.hnp.router.send(procs.vpidOf(proc), { type: 'blame', job: id, proc, collective: name });
    }
  }

  /** Stops the ranks, and tells mpirun once every host has done so. */
  suspend(): void {
    const { attempt } = this;
    if (!attempt.isRunning) return attempt.job.emit({ type: 'suspended' });
    this.unsuspended = new Set(valuesOf(attempt.daemons));
    attempt.relay('SIGSTOP');
  }

  close(): void {
    this.names.close();
  }

  /** Daemons report a rank's failure only if it came before our signal, so only a host's can have come after. */
  private failed(failure: Failure): void {
    const afterSignal = 'vpid' in failure && this.attempt.signalledHosts.has(failure.vpid);
    this.events.report({ type: 'failure', failure, afterSignal });
  }

  private hostConfirmed({ vpid, stragglers, remains }: Of<'job_clean'>): void {
    const { attempt, events } = this;
    // Daemons that only relay confirm too.
    if (!attempt.awaited.delete(vpid)) return;
    for (const straggler of stragglers) attempt.stragglers.push({ ...straggler, vpid });
    if (stragglers.some(({ busy }) => busy))
      events.report({ type: 'bad teardown', failure: { kind: 'cut-short' } });
    if (remains !== undefined) {
      attempt.unclean.set(vpid, remains);
      events.report({ type: 'bad teardown', failure: { kind: 'host', vpid, reason: remains } });
    }
    if (attempt.awaited.size === 0) events.hostsAccountedFor();
  }

  private hostSuspended(vpid: Vpid): void {
    const wasAwaited = this.unsuspended.delete(vpid);
    if (wasAwaited && this.unsuspended.size === 0) this.attempt.job.emit({ type: 'suspended' });
  }

  /** Every host may send the same news. */
  private noticeOnce(type: AttemptMessage['type'], text: string): void {
    if (this.noticesGiven.has(type)) return;
    this.noticesGiven.add(type);
    this.attempt.job.emit({ type: 'notice', text });
  }

  private serve({ job, id, vpid, proc, request }: Of<'request'>): void {
    const { router } = this.attempt.job.hnp;
    const answer = (reply: HnpReply): void => router.send(vpid, { type: 'reply', job, id, reply });
    if (request.kind === 'spawn') this.spawns.spawn(proc, request, answer);
    else this.names.handle(proc, request, answer);
  }
}
