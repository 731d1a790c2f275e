// The kill sequence of one job on one host: signal, wait out the grace period, kill, confirm.

import type { StopSignal } from '../core/failure.ts';
import type { Cancel, Clock } from '../core/io.ts';
import type { Straggler } from '../core/proc-status.ts';
import { deadline } from '../core/timers.ts';
import type { Trace } from '../core/trace.ts';
import type { LocalProcs } from './local-procs.ts';
import type { Shepherd } from './site.ts';

/** Time for a rank's children to die of the signal that it did, before we go looking for them. */
const SETTLE_MS = 20;
/** A process that outlasts SIGKILL by this much is stuck in the kernel. */
const UNKILLABLE_MS = 8000;
/** A report names a few; the rest would only fill the message. */
const STRAGGLERS_NAMED = 1000;

export interface Confirmation {
  readonly stragglers: Straggler[];
  readonly remains?: string;
}

export class Teardown {
  private state: 'running' | 'grace' | 'finishing' | 'confirmed' = 'running';
  private signal?: StopSignal;
  private hurried = false;
  private keepDescendants = false;
  private settling = false;
  /** The shepherd has finished. */
  gone = false;
  private emptyAt = 0;
  private stragglers: Straggler[] = [];
  private readonly timers: Cancel[] = [];

  constructor(
    private readonly shepherd: Shepherd,
    private readonly procs: LocalProcs,
    private readonly clock: Clock,
    private readonly trace: Trace,
    private readonly confirm: (confirmation: Confirmation) => void,
  ) {}

  stop(signal: StopSignal): void {
    this.signal = signal;
    this.trace.odls?.(1, `sending ${signal} to the local ranks`);
    this.procs.excuse();
    this.shepherd.signal(signal, true);
    // A stopped process would not act on it.
    this.shepherd.signal('SIGCONT', true);
  }

  end(graceMs: number, keepDescendants: boolean): void {
    this.state = 'grace';
    this.keepDescendants = keepDescendants;
    this.timers.push(this.clock.after(graceMs, () => this.hurry()));
    this.review();
  }

  hurry(): void {
    this.hurried = true;
    this.review();
  }

  empty(slots: number): void {
    this.emptyAt = slots;
    this.review();
  }

  done(): void {
    this.gone = true;
    this.procs.abandon();
    this.review();
  }

  /** Call whenever a process has ended. */
  review(): void {
    if (this.state === 'running' || this.state === 'confirmed') return;
    if (this.gone) return this.conclude();
    if (this.state === 'finishing') return;
    if (this.procs.allEnded && this.isEmpty) return this.finish(true);
    if (this.procs.allEnded && this.keepDescendants) return this.finish(false);
    if (this.hurried) return this.kill();
    if (!this.procs.allEnded || !this.signal || this.settling) return;
    this.settling = true;
    this.timers.push(this.clock.after(SETTLE_MS, () => this.terminateDescendants()));
  }

  private get isEmpty(): boolean {
    return this.emptyAt === this.procs.slotsUsed;
  }

  /** Those in a rank's process group have had the job's signal, and must not get SIGTERM twice. */
  private terminateDescendants(): void {
    if (this.state !== 'grace') return;
    const signalled =
      this.signal === 'SIGTERM' ? this.procs.bySlot.filter(({ ending }) => ending === 'stopped') : [];
    this.shepherd.terminateOutside(signalled.flatMap(({ pid }) => pid ?? []));
  }

  private kill(): void {
    this.trace.odls?.(1, 'sending SIGKILL to all that is left');
    if (!this.signal) this.stragglers = this.shepherd.stragglers().slice(0, STRAGGLERS_NAMED);
    this.procs.excuse();
    this.finish(true);
    const giveUp = (): void => {
      const stuck = this.shepherd.stragglers().slice(0, 3);
      this.conclude(`SIGKILL did not end ${stuck.map(({ name, pid }) => `${name} (pid ${pid})`).join(', ')}`);
    };
    this.timers.push(deadline(this.clock, UNKILLABLE_MS, giveUp, () => this.isEmpty));
  }

  private finish(kill: boolean): void {
    this.state = 'finishing';
    this.shepherd.finish(kill);
  }

  private conclude(remains?: string): void {
    this.state = 'confirmed';
    for (const cancel of this.timers) cancel();
    this.confirm({ stragglers: this.stragglers, remains });
  }
}
