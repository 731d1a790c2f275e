// Turns the signals that mpirun receives into orders for its job.

import type { StopSignal } from '../../core/failure.ts';
import { readFront, tellFront } from '../../core/front.ts';
import type { JobCommand } from '../../hnp/client-protocol.ts';

const STOP_SIGNALS: StopSignal[] = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'];
/** Wrappers such as npm and timeout deliver one Ctrl-C twice, far quicker than a finger can. */
const SAME_PRESS_MS = 30;
/** A host that does not confirm Ctrl-Z must not keep the user from their shell. */
const SUSPEND_MS = 2000;

export interface SignalTargets {
  command(command: JobCommand): void;
  /** The user wants the job over: within its grace period, or at once. */
  impatient(signal: StopSignal, atOnce: boolean): void;
  /** Whether we may go on using the terminal. */
  running(running: boolean): void;
}

export class Signals {
  private firstStopAt?: number;
  private suspending?: NodeJS.Timeout;

  constructor(private readonly targets: SignalTargets) {
    for (const signal of STOP_SIGNALS) process.on(signal, () => this.stop(signal));
    for (const signal of ['SIGUSR1', 'SIGUSR2'] as const)
      process.on(signal, () => targets.command({ type: 'relay', signal }));
    process.on('SIGTSTP', () => this.suspend());
    process.on('SIGCONT', () => this.resume());
    tellFront('ready');
  }

  /** The ranks have been stopped, so now the front can be. We go on, since sshd drops a client that is silent. */
  suspended(): void {
    if (!this.suspending) return;
    clearTimeout(this.suspending);
    process.kill(readFront().pid, 'SIGSTOP');
  }

  private stop(signal: StopSignal): void {
    const now = process.uptime() * 1000;
    const first = this.firstStopAt === undefined;
    this.firstStopAt ??= now;
    const atOnce = signal === 'SIGINT' && now - this.firstStopAt > SAME_PRESS_MS;
    if (first) this.targets.command({ type: 'interrupt', cause: { kind: 'interrupted', signal } });
    if (atOnce) this.targets.command({ type: 'kill' });
    this.targets.impatient(signal, atOnce);
  }

  private suspend(): void {
    if (this.suspending) return;
    this.suspending = setTimeout(() => this.suspended(), SUSPEND_MS);
    this.targets.running(false);
    this.targets.command({ type: 'relay', signal: 'SIGSTOP' });
  }

  private resume(): void {
    this.targets.running(true);
    if (!this.suspending) return;
    clearTimeout(this.suspending);
    this.suspending = undefined;
    this.targets.command({ type: 'relay', signal: 'SIGCONT' });
  }
}
