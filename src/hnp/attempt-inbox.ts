// Takes what the daemons say about one attempt. It keeps the attempt's account, passes facts on to the life
// cycle, and hands requests to the service that answers them.

import type { Failure, HostLoss } from '../core/failure.ts';
import type { Vpid } from '../core/ids.ts';
import { clip } from '../core/phrases.ts';
import { intersect, span, valuesOf, type Ranges } from '../core/ranges.ts';
import { costOf, type OutputMessage } from '../iof/output-relay.ts';
import type { Of } from '../wire/messages.ts';
import type { Attempt } from './attempt.ts';
import { isInTree } from './daemon-table.ts';
import type { Action, Fact } from './errmgr.ts';
import { ProcRequests } from './proc-requests.ts';
import { FinalizeWatch } from './finalize-watch.ts';
import { InitHold } from './init-hold.ts';
import { ProgramSurvey } from './program-survey.ts';
import { describeCause, describeLingering, describeStuckStart } from './report.ts';
import { StatusQueries } from './status.ts';

export type AttemptMessage = Of<
  | 'preload_stored'
  | 'programs_found'
  | 'world_started'
  | 'job_failed'
  | 'procs_ended'
  | 'library_seen'
  | 'proc_held'
  | 'job_progress'
  | 'job_listens'
  | 'suspended'
  | 'stdin_taken'
  | 'job_signalled'
  | 'start_stuck'
  | 'lingering'
  | 'request'
  | 'status'
>;

/** Further losses get no notice of their own. The report at the end lists them all. */
const MOST_LOSSES_TOLD = 20;

export interface AttemptEvents {
  report(fact: Fact): Action;
  /** On one more host. */
  ranksStarted(): void;
  ranksEnded(): void;
  /** Every host has confirmed its clean-up, or is lost. */
  hostsAccountedFor(): void;
}

export class AttemptInbox {
  readonly queries: StatusQueries;
  /** Output that mpirun has been sent, and has not written yet. */
  unconsumed = 0;
  private readonly requests: ProcRequests;
  readonly hold?: InitHold;
  private readonly finalizeWatch: FinalizeWatch;
  private readonly survey: ProgramSurvey;
  private readonly noticesGiven = new Set<AttemptMessage['type']>();
  private unsuspended = new Set<Vpid>();
  private hasProgressed = false;
  private lossesTold = 0;

  constructor(
    readonly attempt: Attempt,
    private readonly events: AttemptEvents,
  ) {
    this.queries = new StatusQueries(attempt);
    const partnerFailed = (): void => attempt.job.clock.soon(() => this.partnerFailed());
    this.requests = new ProcRequests(attempt, partnerFailed);
    this.finalizeWatch = new FinalizeWatch(attempt, this.queries);
    if (attempt.settings.holdsInInit) this.hold = new InitHold(attempt, this.queries);
    this.survey = new ProgramSurvey(attempt.procs);
  }

  receive(message: AttemptMessage): void {
    const { attempt } = this;
    switch (message.type) {
      case 'job_failed':
        return this.failed(message.failure);
      case 'procs_ended':
        return this.afterEnds(() => attempt.procs.recordEnds(message));
      case 'job_progress':
        this.hasProgressed = true;
        return;
      case 'library_seen': {
        const failure = attempt.libraries.add(message, attempt.procs);
        return failure && this.failed(failure);
      }
      case 'proc_held':
        return this.hold?.procHeld();
      case 'job_listens':
        return void this.events.report({ type: 'ranks listen' });
      case 'preload_stored':
        this.hasProgressed = true;
        return attempt.preloads.forEach((sender) => sender.hostStored(message));
      case 'programs_found':
        return this.survey.add(message).forEach((text) => attempt.job.emit({ type: 'notice', text }));
      case 'world_started':
        return message.world === 0 ? this.events.ranksStarted() : this.requests.spawns.started(message);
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
        return this.requests.serve(message);
      case 'status':
        return this.queries.answer(message);
    }
  }

  receiveOutput(message: OutputMessage): void {
    if (message.type === 'job_clean') return message.isLost ? undefined : this.hostConfirmed(message);
    const { job, procs } = this.attempt;
    const cost = costOf(message);
    this.unconsumed += cost;
    this.hasProgressed = true;
    job.emit({
      type: 'output',
      job: message.job,
      cost,
      chunks: message.chunks.map(([proc, ...content]) => [procs.sourceOf(proc), ...content]),
    });
  }

  /** True if output or another sign of progress has come since the last call, or output waits for its reader. */
  isMoving(): boolean {
    const seen = this.hasProgressed;
    this.hasProgressed = false;
    return seen || this.unconsumed > 0;
  }

  hostsLost(failure: HostLoss, subtree: readonly Vpid[]): void {
    const { awaited, signalledHosts, lostHosts, procs, job } = this.attempt;
    if (!subtree.some((vpid) => procs.hosts.has(vpid))) return;
    const unconfirmed = subtree.filter((vpid) => awaited.has(vpid));
    const wasRunning = unconfirmed.some((vpid) => !signalledHosts.has(vpid));
    this.attempt.giveUpOn(unconfirmed);
    for (const vpid of subtree) if (procs.hosts.has(vpid)) lostHosts.add(vpid);
    if (this.events.report({ type: 'host lost', failure, wasRunning }) === 'tell survivors') {
      this.tellSurvivors(failure, procs.liveOn(subtree));
      this.requests.spawns.hostsLost(failure, subtree);
      for (const vpid of subtree) job.stdin.forget(vpid);
    }
    if (awaited.size === 0) this.events.hostsAccountedFor();
  }

  collectiveStalled(): void {
    this.finalizeWatch.collectiveStalled();
    this.checkStalledCollectives();
  }

  /** A collective that includes a process that has exited can never complete. Its daemon knows how it exited. */
  private checkStalledCollectives(): void {
    const { id, job, procs, isRunning } = this.attempt;
    if (!isRunning) return;
    for (const { name, members } of job.hnp.stalledCollectives(id)) {
      // Children may have joined it before their spawn was called off.
      if (intersect(members, procs.cancelled).length > 0) continue;
      const proc = procs.firstEnded(members);
      if (proc !== undefined)
        return job.hnp.router.send(procs.vpidOf(proc), { type: 'blame', job: id, proc, collective: name });
    }
  }

  /** Stops the ranks, and tells mpirun once every host has done so. */
  suspend(): void {
    const { attempt } = this;
    if (!attempt.isRunning) return attempt.job.emit({ type: 'suspended' });
    this.unsuspended = new Set(
      valuesOf(attempt.daemons).filter((vpid) => isInTree(attempt.job.hnp.daemons.get(vpid))),
    );
    attempt.relay('SIGSTOP');
  }

  close(hasFailed: boolean): void {
    this.requests.close(hasFailed);
    this.finalizeWatch.close();
    this.hold?.close();
  }

  private partnerFailed(): void {
    const { isRunning, job } = this.attempt;
    if (isRunning && !job.request.survivesLosses)
      this.events.report({ type: 'failure', failure: { kind: 'partner-failed' } });
  }

  /** Daemons report a rank's failure only if it came before our signal, so only a host's can have come after. */
  private failed(failure: Failure): void {
    const afterSignal = 'vpid' in failure && this.attempt.signalledHosts.has(failure.vpid);
    const action = this.events.report({ type: 'failure', failure, afterSignal });
    if (action === 'tell survivors' && 'proc' in failure) this.tellSurvivors(failure, span(failure.proc, 1));
  }

  /** It also frees the slots of the lost, so that a survivor can spawn into them as soon as it hears. */
  private tellSurvivors(failure: Failure, lost: Ranges): void {
    const { id, job, procs, isRunning } = this.attempt;
    const [cause] = describeCause(failure, job.hnp.daemons, procs);
    const without = failure.kind === 'lost' && lost.length > 0 ? clip(procs.describe(lost).ranks) : 'it';
    this.lossesTold++;
    if (this.lossesTold <= MOST_LOSSES_TOLD)
      job.emit({ type: 'notice', text: `${cause}; the job goes on without ${without}` });
    if (isRunning) this.attempt.xcast({ type: 'procs_lost', job: id, procs: lost });
    this.afterEnds(() => procs.recordLoss(lost));
  }

  private afterEnds(record: () => void): void {
    const { procs, job } = this.attempt;
    const liveBefore = procs.live;
    record();
    job.hnp.connections.refuseHopeless();
    if (procs.live > 0) this.checkStalledCollectives();
    else if (liveBefore > 0) this.events.ranksEnded();
  }

  private hostConfirmed({ vpid, stragglers, remains, used = [], coreDump }: Of<'job_clean'>): void {
    const { attempt, events } = this;
    // Daemons that only relay confirm too.
    if (!attempt.awaited.delete(vpid)) return;
    for (const [proc, usage] of used) attempt.procs.used.set(proc, usage);
    if (coreDump) attempt.coreDumps.push(coreDump);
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

  /** Every host may report the same thing, and only the first report of each type is shown. */
  private noticeOnce(type: AttemptMessage['type'], text: string): void {
    if (this.noticesGiven.has(type)) return;
    this.noticesGiven.add(type);
    this.attempt.job.emit({ type: 'notice', text });
  }
}
