// One mpirun command, from waiting for daemons and slots, through its attempts. It takes the user's orders.

import type { Failure, RelayedSignal } from '../core/failure.ts';
import { HNP_VPID, type JobId, type Vpid } from '../core/ids.ts';
import type { Cancel } from '../core/io.ts';
import type { JobSettings } from '../core/job-settings.ts';
import { vpidOf, vpidsOf } from '../core/layout.ts';
import { Scope, stackOf } from '../core/scope.ts';
import { every } from '../core/timers.ts';
import { createTrace, type Trace, type TraceLevels } from '../core/trace.ts';
import { isUserError } from '../core/user-error.ts';
import type { Placement } from '../rmaps/index.ts';
import { Attempt } from './attempt.ts';
import { exitStatusOf } from './exit-status.ts';
import type { Hnp } from './hnp.ts';
import { mapRequest, showMap } from './mapping.ts';
import { clip } from '../core/phrases.ts';
import { describeCause, formatReport } from './report.ts';
import type { JobRequest } from './request.ts';
import type { Outcome, RunCommand, RunEvent } from './run-protocol.ts';
import { describeAwaited, describeStatus, describeStdinStall } from './status-report.ts';
import { StdinSource } from './stdin-source.ts';
import { masterAddress } from './torch-master.ts';
import { Verdict } from './verdict.ts';

const PROGRESS_MS = 1000;

export class Run {
  /** `placed` has its slots, and waits for a port. */
  state: 'waiting' | 'placed' | 'running' | 'finished' = 'waiting';
  /** That of its current attempt. */
  id: JobId = 0;
  attempt?: Attempt;
  readonly trace: Trace;
  readonly scope: Scope;
  private hasCrashed = false;
  private placement?: Placement;
  private queued = false;
  private detached = false;
  private suspended = false;
  private readonly stdin: StdinSource;
  private readonly verdict: Verdict;
  private readonly timers: Cancel[] = [];

  constructor(
    private readonly hnp: Hnp,
    readonly request: JobRequest,
    private readonly levels: TraceLevels,
    private readonly client: (event: RunEvent) => void,
  ) {
    this.scope = new Scope(hnp.clock, (error) => this.crash(stackOf(error)));
    this.trace = createTrace(levels, (topic, text) =>
      this.emit({ type: 'trace', ...hnp.traceLine(HNP_VPID, topic, text) }),
    );
    this.stdin = new StdinSource(request.maxRestarts > 0, (bytes) =>
      this.emit({ type: 'want_input', bytes }),
    );
    this.verdict = new Verdict(request.maxRestarts, this.stdin);
    this.timers.push(every(this.scope, PROGRESS_MS, () => this.showProgress()));
    const seconds = request.timeoutSeconds;
    if (seconds) this.timers.push(this.scope.after(seconds * 1000, () => this.timeOut(seconds)));
  }

  /** What it has yet to start for, or else empty. */
  get waitingFor(): string {
    if (this.state !== 'waiting') return '';
    return this.hnp.daemons.isReady ? 'free slots' : describeAwaited(this.hnp.daemons.awaited());
  }

  emit(event: RunEvent): void {
    if (this.detached && event.type === 'output') this.command({ ...event, type: 'consumed' });
    if (!this.detached && this.state !== 'finished') this.client(event);
  }

  /** Returns false while it must wait. Even `behind` another, it is refused at once if it could never run. */
  tryStart(behind: boolean): boolean {
    const { hnp, request } = this;
    if (this.suspended) return true;
    if (behind && this.queued) return false;
    this.queued = true;
    try {
      const mapping = mapRequest(request, hnp.machines(), this.trace);
      if (!mapping || behind) return false;
      for (const [stream, text] of showMap(request, mapping)) this.emit({ type: 'print', stream, text });
      this.placement = mapping.placement;
    } catch (error) {
      if (!isUserError(error)) throw error;
      this.fail({ kind: 'refused', reason: error.message });
      return true;
    }
    if (request.dryRun) this.finish({ status: 0, report: '' });
    else this.prepareAttempt();
    return true;
  }

  portFound(port: number): void {
    if (this.state !== 'placed') return;
    if (port === 0)
      return this.fail({ kind: 'refused', reason: "no port is free on rank 0's host for --torch-env" });
    this.startAttempt({
      address: masterAddress(this.placement!.layout, this.hnp.daemons, this.hnp.ownAddresses()),
      port,
    });
  }

  command(command: RunCommand): void {
    this.scope.run(() => this.obey(command));
  }

  private obey(command: RunCommand): void {
    const { attempt } = this;
    switch (command.type) {
      case 'consumed':
        if (attempt && command.job === this.id) attempt.unconsumed -= command.cost;
        return this.hnp.router.send(HNP_VPID, {
          type: 'output_credit',
          job: command.job,
          bytes: command.cost,
        });
      case 'input':
        return this.stdin.input(command.bytes);
      case 'interrupt':
        this.verdict.interrupted = true;
        this.emit({ type: 'hurry' });
        return this.fail(command.cause);
      case 'kill':
        return attempt?.job.kill();
      case 'relay':
        return this.relay(command.signal);
      case 'detach':
        this.detached = true;
        this.command({ type: 'consumed', job: this.id, cost: attempt?.unconsumed ?? 0 });
        this.command({ type: 'interrupt', cause: { kind: 'reader-gone' } });
        return this.command({ type: 'kill' });
    }
  }

  fail(failure: Failure): void {
    if (this.state === 'running') return this.attempt!.job.fail(failure);
    const awaited = failure.kind === 'interrupted' || failure.kind === 'timeout' ? this.waitingFor : '';
    const lines = [
      ...describeCause(failure, this.hnp.daemons),
      ...(awaited ? [`still waiting for ${awaited}`] : []),
    ];
    this.finish({ status: exitStatusOf(failure), report: formatReport(lines) });
  }

  lose(failure: Failure, subtree: readonly Vpid[]): void {
    if (this.state === 'running') this.attempt!.job.lose(failure, subtree);
    else if (this.state === 'placed' && !this.placementStands) this.fail(failure);
  }

  /** After a bug its state cannot be trusted, so the job is killed and nothing is waited for. */
  private crash(stack: string): void {
    const failure = { kind: 'internal', vpid: HNP_VPID, stack } as const;
    if (this.hasCrashed) return;
    this.hasCrashed = true;
    this.scope.run(() => this.attempt?.job.abandon());
    this.finish({
      status: exitStatusOf(failure),
      report: formatReport(describeCause(failure, this.hnp.daemons)),
    });
  }

  private get placementStands(): boolean {
    return vpidsOf(this.placement!.layout).every((vpid) => this.hnp.daemons.get(vpid).state === 'up');
  }

  private relay(signal: RelayedSignal): void {
    if (signal === 'SIGSTOP' || signal === 'SIGCONT') this.suspended = signal === 'SIGSTOP';
    if (signal !== 'SIGSTOP') this.attempt?.job.relay(signal);
    else if (this.attempt) this.attempt.suspend();
    else this.emit({ type: 'suspended' });
    if (signal === 'SIGCONT') this.hnp.schedule();
  }

  private showProgress(): void {
    const job = this.attempt?.job;
    const ending =
      job?.state === 'stopping'
        ? `${clip(job.procs.nameHosts(job.awaited))} to stop (Ctrl-C kills at once)`
        : '';
    const text = this.waitingFor || ending;
    if (text) this.emit({ type: 'waiting', text });
    if (job?.state === 'running' && this.stdin.hasJustStalled()) this.tellOfStdinStall();
  }

  private tellOfStdinStall(): void {
    this.attempt?.queries.ask(false, (status) => {
      for (const text of describeStdinStall(status)) this.emit({ type: 'notice', text });
    });
  }

  private prepareAttempt(): void {
    [this.state, this.id, this.attempt] = ['placed', this.hnp.nextJobId(), undefined];
    if (this.request.torchEnv)
      this.hnp.router.send(vpidOf(this.placement!.layout, 0), { type: 'find_port', job: this.id });
    else this.startAttempt();
  }

  private startAttempt(torchMaster?: JobSettings['torchMaster']): void {
    const { id, request, levels, trace, stdin } = this;
    this.state = 'running';
    this.emit({ type: 'waiting', text: '' });
    this.attempt = new Attempt(this.hnp, {
      ...{ id, request, levels, trace, stdin, torchMaster },
      clock: this.scope,
      placement: this.placement!,
      attempt: this.verdict.restarts,
      emit: (event) => this.emit(event),
      ending: () => {
        if (!this.verdict.allowsRestart(this.attempt!.job)) this.verdict.halted = this.hnp.lastJobEnding();
      },
      done: () => this.attemptDone(),
    });
    if (this.suspended) this.attempt.suspend();
  }

  private timeOut(seconds: number): void {
    const { attempt } = this;
    const failure = { kind: 'timeout', seconds } as const;
    const stop = (): void => {
      this.emit({ type: 'hurry' });
      this.fail(failure);
    };
    this.verdict.interrupted = true;
    if (attempt?.job.state !== 'running') return stop();
    // The cause is settled now, though the ranks run on while we ask where they are.
    attempt.job.cause ??= failure;
    attempt.queries.ask(this.request.stackTraces, (status) => {
      this.verdict.whereStuck = describeStatus(status);
      stop();
    });
  }

  private attemptDone(): void {
    const { job, names } = this.attempt!;
    names.close();
    if (!this.verdict.allowsRestart(job)) return this.finish(this.verdict.outcome(job));
    const report = this.verdict.restart(job);
    this.emit({ type: 'restart', attempt: this.verdict.restarts, report });
    this.prepareAttempt();
  }

  private finish(outcome: Outcome): void {
    if (this.state === 'finished') return;
    for (const cancel of this.timers) cancel();
    this.emit({ type: 'finished', ...outcome });
    this.state = 'finished';
    this.hnp.runFinished(this);
  }
}
