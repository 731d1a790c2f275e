// A job is one mpirun command. This is its side towards that mpirun: it takes the user's orders, keeps the time
// limit, and says what the job is waiting for. Its states are in life-cycle.ts.

import type { Failure, RelayedSignal } from '../core/failure.ts';
import { HNP_VPID, type JobId, type Vpid } from '../core/ids.ts';
import type { Cancel, Clock } from '../core/io.ts';
import { clip } from '../core/phrases.ts';
import { Scope, stackOf } from '../core/scope.ts';
import { every } from '../core/timers.ts';
import { createTrace, type Topic, type Trace, type TraceLevels } from '../core/trace.ts';
import type { Wait } from './admission.ts';
import type { JobCommand, JobUpdate, Outcome, TraceLine } from './client-protocol.ts';
import type { Fact } from './errmgr.ts';
import type { HnpServices, JobContext } from './job-context.ts';
import { LifeCycle } from './life-cycle.ts';
import { outcomeOf } from './outcome.ts';
import type { JobRequest } from './request.ts';
import { describeAwaited, describeStdinStall } from './status-report.ts';
import { StdinSource } from './stdin-source.ts';

const PROGRESS_MS = 1000;
/** A wait in the queue gets its notice once it has been seen this many times. */
const SEEN_BEFORE_NOTICE = 2;

export interface JobOwner extends HnpServices {
  readonly clock: Clock;
  traceLine(vpid: Vpid, topic: Topic, text: string): TraceLine;
  jobFinished(job: Job): void;
}

export class Job implements JobContext {
  readonly life: LifeCycle;
  readonly trace: Trace;
  readonly clock: Scope;
  readonly stdin: StdinSource;
  private settle!: (outcome: Outcome) => void;
  /** It settles even if its mpirun has gone. */
  readonly outcome = new Promise<Outcome>((resolve) => (this.settle = resolve));
  /** Undefined once its mpirun has gone, or has been told the outcome. */
  private client?: (event: JobUpdate) => void;
  private readonly submittedAt: number;
  private daemonsUp = 0;
  /** What it last waited for in the queue, and how many times in a row it has been seen doing so. */
  private waitSeen?: { readonly kind: Wait['kind']; readonly times: number };
  private readonly timers: Cancel[] = [];

  constructor(
    readonly hnp: JobOwner,
    public request: JobRequest,
    readonly levels: TraceLevels,
    client: (event: JobUpdate) => void,
  ) {
    this.client = client;
    this.clock = new Scope(hnp.clock, (error) => this.crash(stackOf(error)));
    this.submittedAt = this.clock.now();
    this.trace = createTrace(levels, (topic, text) =>
      this.emit({ type: 'trace', ...hnp.traceLine(HNP_VPID, topic, text) }),
    );
    this.stdin = new StdinSource(request.stdin, request.maxRestarts > 0, (bytes) =>
      this.emit({ type: 'want_input', bytes }),
    );
    this.life = new LifeCycle(this);
    this.timers.push(every(this.clock, PROGRESS_MS, () => this.showProgress()));
    const seconds = request.timeoutSeconds;
    if (seconds) this.timers.push(this.clock.after(seconds * 1000, () => this.timeOut(seconds)));
  }

  get ageMs(): number {
    return this.clock.now() - this.submittedAt;
  }

  /** What a queued job waits for, or else empty. */
  get waitingFor(): string {
    const { daemons } = this.hnp;
    if (this.life.state !== 'queued') return '';
    return daemons.isReady ? this.life.admission.wait.text : describeAwaited(daemons.awaited());
  }

  emit(event: JobUpdate): void {
    if (this.client) this.client(event);
    else if (event.type === 'output') this.consumed(event.job, event.cost);
  }

  command(command: JobCommand): void {
    this.clock.run(() => this.obey(command));
  }

  /** For --show-progress: a line for each tenth of the daemons. */
  showDaemonsUp(): void {
    const { daemons } = this.hnp;
    const total = daemons.records.length;
    const step = Math.ceil(total / 10);
    this.daemonsUp++;
    if (this.daemonsUp % step !== 0 && this.daemonsUp < total) return;
    this.emit({
      type: 'print',
      stream: 'stderr',
      text: `mpirun: ${this.daemonsUp} of ${total} daemons are up\n`,
    });
  }

  finished(outcome: Outcome): void {
    for (const cancel of this.timers) cancel();
    this.emit({ type: 'finished', ...outcome });
    this.client = undefined;
    this.settle(outcome);
    this.hnp.jobFinished(this);
  }

  private obey(command: JobCommand): void {
    const { life } = this;
    if (command.type === 'consumed') return this.consumed(command.job, command.cost);
    // An order may cross the outcome on its way.
    if (life.state === 'done') return;
    switch (command.type) {
      case 'input':
        return this.stdin.input(command.bytes);
      case 'interrupt':
        return this.end({ type: 'interruption', failure: command.cause });
      case 'kill':
        return life.kill();
      case 'release':
        return life.inbox?.hold?.release();
      case 'resize':
        return life.attempt?.resize(command.size);
      case 'relay':
        return this.relay(command.signal);
      case 'detach':
        return this.detach();
    }
  }

  private consumed(job: JobId, bytes: number): void {
    const { id, inbox } = this.life;
    if (inbox && job === id) inbox.unconsumed -= bytes;
    this.hnp.router.send(HNP_VPID, { type: 'output_credit', job, bytes });
  }

  private detach(): void {
    const { inbox } = this.life;
    this.client = undefined;
    if (inbox) this.consumed(inbox.attempt.id, inbox.unconsumed);
    this.end({ type: 'interruption', failure: { kind: 'reader-gone' } });
    this.life.kill();
  }

  /** Ends the job, for a reason that comes from outside it. */
  private end(fact: Fact): void {
    const { life, waitingFor } = this;
    if (waitingFor) life.whereStuck = [`still waiting for ${waitingFor}`];
    this.emit({ type: 'hurry' });
    life.report(fact);
  }

  private relay(signal: RelayedSignal): void {
    const { life } = this;
    if (signal === 'SIGSTOP') {
      life.suspended = true;
      return life.inbox ? life.inbox.suspend() : this.emit({ type: 'suspended' });
    }
    life.attempt?.relay(signal);
    if (signal !== 'SIGCONT') return;
    life.suspended = false;
    this.hnp.schedule();
  }

  private timeOut(seconds: number): void {
    const { life } = this;
    const failure: Failure = { kind: 'timeout', seconds };
    life.report({ type: 'time is up', failure });
    const end = (): void => this.end({ type: 'failure', failure });
    if (life.attempt?.isRunning) life.findWhereStuck(end);
    else end();
  }

  /** A wait for other jobs or for lost hosts may be long, so one notice takes the place of its progress line. */
  private showWait(): void {
    const { life, waitingFor, waitSeen } = this;
    const { kind } = life.admission.wait;
    const mayBeLong =
      life.state === 'queued' && !life.suspended && this.hnp.daemons.isReady && kind !== 'back-off';
    const times = waitSeen?.kind === kind ? waitSeen.times + 1 : 1;
    this.waitSeen = mayBeLong ? { kind, times } : undefined;
    if (!waitingFor) return;
    if (!mayBeLong || times < SEEN_BEFORE_NOTICE) this.emit({ type: 'waiting', text: waitingFor });
    else if (times === SEEN_BEFORE_NOTICE) this.emit({ type: 'notice', text: `waiting for ${waitingFor}` });
  }

  private showProgress(): void {
    const { state, inbox, attempt } = this.life;
    this.showWait();
    if (state === 'stopping' && attempt) {
      const hosts = clip(attempt.procs.nameHosts(attempt.awaited));
      this.emit({ type: 'waiting', text: `${hosts} to stop (Ctrl-C kills at once)` });
    }
    if (state !== 'running' || !this.stdin.hasJustStalled()) return;
    inbox?.queries.ask('state', (status) => {
      for (const text of describeStdinStall(status)) this.emit({ type: 'notice', text });
    });
  }

  private crash(stack: string): void {
    const failure: Failure = { kind: 'internal', vpid: HNP_VPID, stack };
    // A bug in the last step, or in `abandon` itself, must not keep the outcome from mpirun.
    if (this.life.state !== 'done') this.clock.run(() => this.life.abandon(failure));
    else if (this.client) this.finished(outcomeOf(this, undefined, { restarts: 0, cause: failure }, []));
  }
}
