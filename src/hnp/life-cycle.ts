// A job's life in the HNP: its states, the events that move it, and what is done on entering each state.
// errmgr.ts decides what a failure means. The daemons' side is in odls/life-cycle.ts.

import { defined } from '../core/assert.ts';
import type { Failure, StopSignal } from '../core/failure.ts';
import type { JobId, Vpid } from '../core/ids.ts';
import type { Cancel } from '../core/io.ts';
import type { JobSettings } from '../core/job-settings.ts';
import { vpidOf, vpidsOf } from '../core/layout.ts';
import { deadline } from '../core/timers.ts';
import { nextState, type Transitions } from '../core/transitions.ts';
import { isUserError } from '../core/user-error.ts';
import type { Placement } from '../rmaps/index.ts';
import { AttemptInbox } from './attempt-inbox.ts';
import { Attempt } from './attempt.ts';
import { decide, type Fact, type Findings } from './errmgr.ts';
import type { JobContext } from './job-context.ts';
import { addLoad, type Load } from './loads.ts';
import { mapRequest, showMap } from './mapping.ts';
import { announceRestart, outcomeOf } from './outcome.ts';
import { describeExitCodes } from './report.ts';
import { masterAddress } from './torch-master.ts';

export type JobState = 'queued' | 'mapped' | 'running' | 'finishing' | 'stopping' | 'done';
type JobEvent = 'map' | 'launch' | 'ranks ended' | 'abort' | 'restart' | 'finish';

const TRANSITIONS: Transitions<JobState, JobEvent> = {
  // It waits for the daemons, for free slots or for `fg`.
  queued: { map: 'mapped', abort: 'done', finish: 'done' },
  // It has its slots. With --torch-env, it waits for a free port on rank 0's host.
  mapped: { launch: 'running', abort: 'done', finish: 'done' },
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

export class LifeCycle {
  state: JobState = 'queued';
  findings: Findings = { restarts: 0 };
  /** That of the current attempt, from `mapped` on. */
  id?: JobId;
  /** The current attempt, from `running` on. */
  inbox?: AttemptInbox;
  /** Ctrl-Z has been pressed, and `fg` has not. */
  suspended = false;
  /** Lines for the report, on where the job stood when it was ended. */
  whereStuck: string[] = [];
  private placement?: Placement;
  private torchMaster?: JobSettings['torchMaster'];
  private isKnownToFit = false;
  private cancelDeadline?: Cancel;
  private cancelExcuse?: Cancel;

  constructor(private readonly job: JobContext) {}

  get attempt(): Attempt | undefined {
    return this.inbox?.attempt;
  }

  /** Tries to leave `queued`. A job that must wait `behind` another is still refused now if it can never fit. */
  tryMapping(behind: boolean): void {
    const { request, hnp, trace } = this.job;
    if (behind && this.isKnownToFit) return;
    let mapping;
    try {
      mapping = mapRequest(request, hnp.machines(), trace);
    } catch (error) {
      if (!isUserError(error)) throw error;
      return this.refuse(error.message);
    }
    this.isKnownToFit = true;
    if (!mapping || behind) return;
    if (this.findings.restarts === 0)
      for (const [stream, text] of showMap(request, mapping)) this.job.emit({ type: 'print', stream, text });
    this.placement = mapping.placement;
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

  /** A queued job on a DVM needs no host in particular, since it will be mapped on those that are left. */
  needsAnyOf(vpids: readonly Vpid[]): boolean {
    if (!this.placement) return !this.job.hnp.isPersistent;
    const needed = new Set(vpidsOf(this.placement.layout));
    return vpids.some((vpid) => needed.has(vpid));
  }

  /** Has errmgr judge the fact, and acts on its decision. */
  report(fact: Fact): void {
    const { request, trace } = this.job;
    const { maxRestarts, params, excusesUnfinalized } = request;
    const { orte_abort_on_non_zero_status: abortOnNonZeroStatus, errmgr_base_auto_cleanup: autoCleanup } =
      params;
    const policy = { maxRestarts, abortOnNonZeroStatus, autoCleanup, excusesUnfinalized };
    const before = this.findings;
    const { action, findings } = decide(policy, before, fact);
    trace.errmgr?.(1, `${fact.type}${'failure' in fact ? ` of kind ${fact.failure.kind}` : ''}: ${action}`);
    this.findings = findings;
    if (findings.excused && !before.excused) this.awaitOthers();
    if (action === 'restart') this.job.emit(announceRestart(defined(this.attempt), before));
    if (action !== 'go on') this.advance(action);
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
    this.inbox = undefined;
    this.advance('finish');
    if (state === 'running') attempt?.stop('SIGTERM');
    if (state === 'running') attempt?.end({ keepDescendants: false });
    attempt?.kill();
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
      ranksEnded: () => this.advance('ranks ended'),
      hostsAccountedFor: () => this.reportAttemptOver(),
    });
    attempt.launch(defined(this.placement));
    job.stdin.attach(attempt);
    if (this.suspended) this.inbox.suspend();
  }

  private enterStopping(from: JobState): void {
    const attempt = defined(this.attempt);
    const { cause } = this.findings;
    this.awaitConfirmations(this.job.request.graceSeconds * 1000 + CONFIRM_MS);
    // All ranks have exited. Descendants get a grace period only after success, so kill them now.
    if (from === 'finishing') return attempt.kill();
    const signal: StopSignal = cause?.kind === 'interrupted' ? cause.signal : 'SIGTERM';
    attempt.stop(signal);
    this.endAttempt();
  }

  private enterDone(): void {
    const { attempt, job } = this;
    this.closeAttempt();
    if (attempt && job.request.printExitCodes)
      job.emit({ type: 'print', stream: 'stdout', text: describeExitCodes(attempt) });
    this.job.finished(outcomeOf(this.job, this.attempt, this.findings, this.whereStuck));
  }

  private endAttempt(): void {
    const { hnp, request } = this.job;
    const { cause, restarts } = this.findings;
    defined(this.attempt).end({ keepDescendants: request.keepDescendants && !cause });
    if (restarts === request.maxRestarts) hnp.lastAttemptEnding();
  }

  /** Ranks that outlast one that never finalized may be waiting for it. */
  private awaitOthers(): void {
    const expire = (): void => {
      if (this.state === 'running') this.report({ type: 'excuse expired' });
    };
    this.cancelExcuse = deadline(this.job.clock, EXCUSE_MS, expire, () => this.suspended);
  }

  private awaitConfirmations(milliseconds: number): void {
    const inbox = defined(this.inbox);
    this.cancelDeadline?.();
    // Confirmations come behind output, so the time does not count while output moves.
    this.cancelDeadline = deadline(
      this.job.clock,
      milliseconds,
      () => this.reportAttemptOver(),
      () => inbox.isOutputFlowing(),
    );
  }

  private reportAttemptOver(): void {
    const attempt = defined(this.attempt);
    attempt.giveUpOn([...attempt.awaited]);
    const allClean = attempt.unclean.size === 0;
    this.report({ type: 'attempt over', allClean, canReplayStdin: this.job.stdin.canReplay });
  }

  private closeAttempt(): void {
    this.cancelDeadline?.();
    this.cancelExcuse?.();
    this.inbox?.close();
  }
}
