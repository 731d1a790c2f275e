// A job's life in the HNP: its states, the events that move it, and what is done on entering each state.
// errmgr.ts decides what a failure means. The daemons' side is in odls/life-cycle.ts.

import { defined } from '../core/assert.ts';
import type { Failure, HostLoss, StopSignal } from '../core/failure.ts';
import type { JobId, Vpid } from '../core/ids.ts';
import type { Cancel } from '../core/io.ts';
import type { JobSettings } from '../core/job-settings.ts';
import { vpidOf, vpidsOf } from '../core/layout.ts';
import { deadline } from '../core/timers.ts';
import { nextState, type Transitions } from '../core/transitions.ts';
import type { Ranges } from '../core/ranges.ts';
import type { Placement } from '../rmaps/index.ts';
import { longestPatienceMs } from '../routed/heartbeat.ts';
import { Accountant, recordCause } from './accountant.ts';
import { Admission } from './admission.ts';
import { AttemptInbox } from './attempt-inbox.ts';
import { Attempt } from './attempt.ts';
import {
  backOffMsOf,
  decide,
  deservesRestart,
  hostsToSetAside,
  type Action,
  type ErrorPolicy,
  type Fact,
  type Findings,
} from './errmgr.ts';
import type { JobContext } from './job-context.ts';
import { addLoad, type Load } from './loads.ts';
import { showMap } from './mapping.ts';
import { announceRestart, outcomeOf } from './outcome.ts';
import { describeExitCodes } from './report.ts';
import { describeStatus } from './status-report.ts';
import { masterAddress } from './torch-master.ts';

export type JobState = 'queued' | 'mapped' | 'running' | 'finishing' | 'stopping' | 'done';
type JobEvent = 'map' | 'unmap' | 'launch' | 'ranks ended' | 'abort' | 'restart' | 'finish';

const TRANSITIONS: Transitions<JobState, JobEvent> = {
  // It waits for the daemons, for `fg`, or for what admission.ts asks: free slots, lost hosts, the back-off.
  queued: { map: 'mapped', abort: 'done', finish: 'done' },
  // It has its slots. With --torch-env, it waits for a free port on rank 0's host.
  mapped: { launch: 'running', unmap: 'queued', abort: 'done', finish: 'done' },
  running: { 'ranks ended': 'finishing', abort: 'stopping', finish: 'done' },
  // The ranks have ended by themselves. The hosts clean up, and are waited for as long as they live.
  finishing: { abort: 'stopping', restart: 'queued', finish: 'done' },
  // The ranks have been signalled. The hosts clean up, and have a deadline.
  stopping: { 'ranks ended': 'stopping', abort: 'stopping', restart: 'queued', finish: 'done' },
  done: {},
};

/** How long past the grace period a host may take to confirm. A daemon gives up on SIGKILL sooner. */
const CONFIRM_MS = 10_000;
/** The same, when the user has said that they will wait no longer. */
const HURRIED_CONFIRM_MS = 3000;

/** How long the other ranks have to follow one that was excused for not finalizing. */
const EXCUSE_MS = 10_000;
/** An abort that comes this soon after a death is taken for the answer to it. */
const COPING_MS = 5000;

export class LifeCycle {
  state: JobState = 'queued';
  findings: Findings = { restarts: 0 };
  readonly admission: Admission;
  /** That of the current attempt, from `mapped` on. */
  id?: JobId;
  /** The current attempt, from `running` on. */
  inbox?: AttemptInbox;
  /** Ctrl-Z has been pressed, and `fg` has not. */
  suspended = false;
  /** Lines for the report, on where the job stood when it was ended. */
  whereStuck: string[] = [];
  private readonly accountant: Accountant;
  private placement?: Placement;
  private torchMaster?: JobSettings['torchMaster'];
  private placementShown = false;
  private launchedAt = 0;
  private cancelDeadline?: Cancel;
  /** Those that end with the attempt. */
  private readonly timers: Cancel[] = [];

  constructor(private readonly job: JobContext) {
    this.admission = new Admission(job);
    this.accountant = new Accountant(job.clock, job.request.elapsedMs ?? 0);
  }

  get attempt(): Attempt | undefined {
    return this.inbox?.attempt;
  }

  get hasRestartsLeft(): boolean {
    return this.findings.restarts < this.job.request.maxRestarts;
  }

  /** The daemons that it has ranks on or is about to, and those on the way to them. */
  get daemons(): Ranges {
    const { attempt, placement } = this;
    return (
      attempt?.daemons ?? (placement ? this.job.hnp.daemons.withAncestors(vpidsOf(placement.layout)) : [])
    );
  }

  /** Tries to leave `queued`. */
  tryMapping(behind: boolean): void {
    const { request } = this.job;
    const result = this.admission.tryMapping(behind);
    if (!result) return;
    if ('kind' in result) return void this.report({ type: 'failure', failure: result });
    if (!this.placementShown)
      for (const [stream, text] of showMap(request, result)) this.job.emit({ type: 'print', stream, text });
    this.placementShown = true;
    this.placement = result.placement;
    this.advance(request.dryRun ? 'finish' : 'map');
  }

  /** The answer to find_port, which is 0 if no port is free. */
  portFound(port: number): void {
    const { hnp } = this.job;
    if (port === 0) return this.refuse("no port is free on rank 0's host for --torch-env");
    const address = masterAddress(defined(this.placement).layout, hnp.daemons, hnp.ownAddresses());
    this.torchMaster = { address, port };
    this.advance('launch');
  }

  /** A job holds its slots from the moment that it is mapped. */
  addLoadTo(loads: Map<Vpid, Load>): void {
    if (this.attempt) this.attempt.procs.addLoadTo(loads);
    else if (this.placement) addLoad(loads, this.placement, () => false);
  }

  hostsLost(failure: HostLoss, subtree: readonly Vpid[]): void {
    const { inbox, placement } = this;
    if (inbox) return inbox.hostsLost(failure, subtree);
    const needed = new Set(placement && vpidsOf(placement.layout));
    if (placement && !subtree.some((vpid) => needed.has(vpid))) return;
    // A restart or a job on a DVM needs no host in particular, and is mapped on those that are left.
    if (!this.job.hnp.isPersistent && !this.admission.isRestart)
      this.report({ type: 'host lost', failure, wasRunning: true });
    else if (placement) this.advance('unmap');
  }

  /** Has errmgr judge the fact, and acts on its decision. The caller tells survivors. */
  report(fact: Fact): Action {
    const before = this.findings;
    const { action, findings } = decide(this.policy, before, fact);
    this.job.trace.errmgr?.(
      1,
      `${fact.type}${'failure' in fact ? ` of kind ${fact.failure.kind}` : ''}: ${action}`,
    );
    this.findings = findings;
    if (findings.excused && !before.excused) this.awaitOthers();
    if (findings.recentLoss && !before.recentLoss)
      this.timers.push(this.job.clock.after(COPING_MS, () => this.report({ type: 'loss survived' })));
    if (action === 'restart') this.prepareRestart(before);
    if (action !== 'go on' && action !== 'tell survivors') this.advance(action);
    return action;
  }

  /** Asks the running ranks where they are, for the report, and then calls back unless the attempt is over. */
  findWhereStuck(then: () => void): void {
    const inbox = defined(this.inbox);
    inbox.queries.ask(this.job.request.stackTraces ? 'stacks' : 'state', (status) => {
      if (this.inbox !== inbox || this.state === 'done') return;
      this.whereStuck = describeStatus(status);
      then();
    });
  }

  /** A second Ctrl-C: cuts the grace period short. */
  kill(): void {
    if (this.state !== 'stopping') return;
    defined(this.attempt).kill();
    this.awaitConfirmations(HURRIED_CONFIRM_MS);
  }

  /** After a bug of ours the attempt's state cannot be trusted, so it is killed and no host is waited for. */
  abandon(failure: Failure): void {
    const { attempt, state } = this;
    this.findings = { ...this.findings, cause: failure };
    this.closeAttempt();
    this.inbox = undefined;
    this.advance('finish');
    if (state === 'running') {
      attempt?.stop('SIGTERM');
      attempt?.end({ keepDescendants: false });
    }
    attempt?.kill();
  }

  private get policy(): ErrorPolicy {
    const { maxRestarts, params, excusesUnfinalized, survivesLosses } = this.job.request;
    const { orte_abort_on_non_zero_status: abortOnNonZeroStatus, errmgr_base_auto_cleanup: autoCleanup } =
      params;
    return { maxRestarts, abortOnNonZeroStatus, autoCleanup, excusesUnfinalized, survivesLosses };
  }

  private ranksEnded(): void {
    const { procs } = defined(this.attempt);
    this.report({ type: 'ranks ended', hasSurvivors: procs.survivors > 0 });
    this.advance('ranks ended');
  }

  /** `failed` are the findings of the attempt that is over. */
  private prepareRestart(failed: Findings): void {
    const attempt = defined(this.attempt);
    const backOffMs = backOffMsOf(this.findings, this.job.request.params.errmgr_base_back_off * 1000);
    this.job.emit(announceRestart(attempt, failed, this.whereStuck, backOffMs));
    const setAside = hostsToSetAside(this.findings);
    this.admission.queueRestart({
      cause: defined(failed.cause),
      lost: [...attempt.lostHosts],
      setAside,
      backOffMs,
    });
  }

  private watchForStall(seconds: number): void {
    const inbox = defined(this.inbox);
    const fail = (): void => {
      if (this.state === 'running') this.report({ type: 'failure', failure: { kind: 'stalled', seconds } });
    };
    const expire = (): void => {
      if (this.state === 'running') this.findWhereStuck(fail);
    };
    const isAlive = (): boolean =>
      this.state !== 'running' || this.suspended || inbox.hold?.isHolding || inbox.isMoving();
    this.timers.push(deadline(this.job.clock, seconds * 1000, expire, isAlive));
  }

  private refuse(reason: string): void {
    this.report({ type: 'failure', failure: { kind: 'refused', reason } });
  }

  private advance(event: JobEvent): void {
    const from = this.state;
    const to = nextState(TRANSITIONS, from, event);
    if (to === from) return;
    this.job.trace.errmgr?.(1, `job ${this.id ?? 'to come'}: ${from}, ${event}, now ${to}`);
    this.state = to;
    switch (to) {
      case 'queued':
        return this.enterQueued();
      case 'mapped':
        return this.enterMapped();
      case 'running':
        return this.enterRunning();
      case 'finishing':
        return this.endAttempt();
      case 'stopping':
        return this.enterStopping(from);
      case 'done':
        return this.enterDone();
    }
  }

  /** A restart is mapped afresh, because other jobs may have been given its slots. */
  private enterQueued(): void {
    this.closeAttempt();
    this.id = undefined;
    this.inbox = undefined;
    this.whereStuck = [];
    this.placement = undefined;
    this.job.hnp.schedule();
  }

  private enterMapped(): void {
    const { hnp, request } = this.job;
    this.id = hnp.nextJobId();
    if (!request.torchEnv) return this.advance('launch');
    hnp.router.send(vpidOf(defined(this.placement).layout, 0), { type: 'find_port', job: this.id });
  }

  private enterRunning(): void {
    const { job, torchMaster } = this;
    const plan = { id: defined(this.id), number: this.findings.restarts, torchMaster };
    job.emit({ type: 'waiting', text: '' });
    const attempt = new Attempt(job, plan, (reason) => this.refuse(reason));
    this.inbox = new AttemptInbox(attempt, {
      report: (fact) => this.report(fact),
      ranksStarted: () => this.accountant.ranksStarted(),
      ranksEnded: () => this.ranksEnded(),
      hostsAccountedFor: () => this.reportAttemptOver(),
    });
    attempt.launch(defined(this.placement));
    job.stdin.attach(attempt);
    this.launchedAt = job.clock.now();
    if (job.request.stallSeconds) this.watchForStall(job.request.stallSeconds);
    if (this.suspended) this.inbox.suspend();
  }

  private enterStopping(from: JobState): void {
    const attempt = defined(this.attempt);
    const { cause } = this.findings;
    this.awaitConfirmations(this.job.request.graceSeconds * 1000 + CONFIRM_MS, () => this.awaitSilentHosts());
    // All ranks have exited. Descendants get a grace period only after success, so kill them now.
    if (from === 'finishing') return attempt.kill();
    const signal: StopSignal = cause?.kind === 'interrupted' ? cause.signal : 'SIGTERM';
    attempt.stop(signal);
    this.endAttempt();
  }

  private enterDone(): void {
    const { attempt, job } = this;
    this.closeAttempt();
    this.admission.close();
    if (attempt && job.request.printExitCodes)
      job.emit({ type: 'print', stream: 'stdout', text: describeExitCodes(attempt) });
    const outcome = outcomeOf(job, attempt, this.findings, this.whereStuck);
    const cause = recordCause(this.findings.cause, job.hnp.daemons, attempt?.procs);
    job.finished({
      ...outcome,
      account: job.request.measures ? this.accountant.close(cause, attempt?.procs) : undefined,
    });
  }

  private endAttempt(): void {
    const { hnp, request } = this.job;
    const { cause } = this.findings;
    this.accountant.attemptEnding();
    defined(this.attempt).end({ keepDescendants: request.keepDescendants && !cause });
    if (!this.hasRestartsLeft) hnp.lastAttemptEnding();
  }

  /** Ranks that outlast one that never finalized may be waiting for it. */
  private awaitOthers(): void {
    const expire = (): void => {
      if (this.state === 'running') this.report({ type: 'excuse expired' });
    };
    this.timers.push(deadline(this.job.clock, EXCUSE_MS, expire, () => this.suspended));
  }

  /** A restart needs each silent host to confirm or be lost, and a pulled cable takes this long to show. */
  private awaitSilentHosts(): void {
    if (!deservesRestart(this.policy, this.findings)) return this.reportAttemptOver();
    this.awaitConfirmations(longestPatienceMs(this.job.hnp.deadAfterMs));
  }

  private awaitConfirmations(milliseconds: number, expire = () => this.reportAttemptOver()): void {
    const inbox = defined(this.inbox);
    this.cancelDeadline?.();
    // Confirmations come behind output, so the time does not count while output moves.
    this.cancelDeadline = deadline(this.job.clock, milliseconds, expire, () => inbox.isMoving());
  }

  private reportAttemptOver(): void {
    const { stdin, clock, hnp } = this.job;
    const attempt = defined(this.attempt);
    attempt.giveUpOn([...attempt.awaited]);
    const { cause } = this.findings;
    const vpid =
      cause &&
      ('proc' in cause ? attempt.procs.vpidOf(cause.proc) : 'vpid' in cause ? cause.vpid : undefined);
    const ranMs = clock.now() - this.launchedAt;
    this.accountant.attemptOver(attempt, cause, ranMs);
    this.report({
      type: 'attempt over',
      isAccountedFor: attempt.doubtfulHosts.length === 0,
      canReplayStdin: stdin.canReplay,
      ranMs,
      host: vpid === undefined ? undefined : hnp.daemons.get(vpid).name,
    });
  }

  private closeAttempt(): void {
    this.cancelDeadline?.();
    for (const cancel of this.timers.splice(0)) cancel();
    this.inbox?.close(this.state === 'queued' || this.findings.cause !== undefined);
  }
}
