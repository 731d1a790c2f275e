// The kill sequence of one job on one host: signal, wait out the grace period, kill, confirm.

import type { StopSignal } from '../core/failure.ts';
import type { Cancel, Clock } from '../core/io.ts';
import type { Straggler } from '../core/proc-status.ts';
import { deadline } from '../core/timers.ts';
import type { Trace } from '../core/trace.ts';
import { GracePeriod, type GraceTerms } from './grace-period.ts';
import type { LocalProcs } from './local-procs.ts';
import type { Shepherd } from './site.ts';

/** A process that outlasts SIGKILL by this much is stuck in the kernel. */
const UNKILLABLE_MS = 8000;
/** After success nobody is in a hurry, and a large tree may take this long to remove. */
const SLOW_REMOVAL_MS = 60_000;
/** A report names a few; the rest would only fill the message. */
const STRAGGLERS_NAMED = 1000;

export interface Confirmation {
  readonly stragglers: Straggler[];
  readonly remains?: string;
}

export interface TeardownEvents {
  isHeldBack(): boolean;
  lingering(busy: Straggler[]): void;
  confirmed(confirmation: Confirmation): void;
}

export interface EndTerms extends GraceTerms {
  readonly keepDescendants: boolean;
}

const busyFirst = (stragglers: Straggler[]): Straggler[] =>
  stragglers.toSorted((a, b) => Number(b.busy ?? false) - Number(a.busy ?? false)).slice(0, STRAGGLERS_NAMED);

export class Teardown {
  private state: 'running' | 'grace' | 'finishing' | 'confirmed' = 'running';
  private signal?: StopSignal;
  private hurried = false;
  private keepDescendants = false;
  private ticksWithoutRanks = 0;
  /** The shepherd has finished. */
  gone = false;
  private emptyAt = 0;
  private stragglers: Straggler[] = [];
  private cancelTimer?: Cancel;
  private cancelDeadline?: Cancel;

  constructor(
    private readonly shepherd: Shepherd,
    private readonly procs: LocalProcs,
    private readonly clock: Clock,
    private readonly trace: Trace,
    private readonly events: TeardownEvents,
  ) {}

  stop(signal: StopSignal): void {
    this.signal = signal;
    this.trace.odls?.(1, `sending ${signal} to the local ranks`);
    this.procs.cancelUnstarted();
    this.shepherd.stop(signal);
  }

  end(terms: EndTerms): void {
    this.state = 'grace';
    this.keepDescendants = terms.keepDescendants;
    const usage = this.signal ? undefined : () => this.shepherd.usage();
    this.cancelTimer = new GracePeriod(this.clock, terms, usage, {
      isHeldBack: () => this.events.isHeldBack(),
      ticked: () => this.terminateDescendants(),
      lingering: (busy) => this.events.lingering(busy.slice(0, STRAGGLERS_NAMED)),
      expired: (stragglers) => this.kill(stragglers),
    }).cancel;
    this.review();
  }

  hurry(): void {
    const wasPatient = !this.hurried && !this.signal;
    this.hurried = true;
    if (wasPatient && this.cancelDeadline) this.awaitRemoval();
    this.review();
  }

  empty(slots: number): void {
    this.emptyAt = slots;
    this.review();
  }

  removed(): void {
    this.cancelDeadline?.();
    this.cancelDeadline = undefined;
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
  }

  private get isEmpty(): boolean {
    return this.emptyAt === this.procs.slotsUsed;
  }

  /**
   * Waits a whole tick after the last rank, in which its children may die of the same signal or finish its output.
   * Those in a rank's process group have had the job's signal, and must not get SIGTERM twice.
   */
  private terminateDescendants(): void {
    if (!this.signal || !this.procs.allEnded) return;
    this.ticksWithoutRanks++;
    if (this.ticksWithoutRanks !== 2) return;
    const signalled =
      this.signal === 'SIGTERM' ? this.procs.bySlot.filter(({ ending }) => ending === 'stopped') : [];
    this.shepherd.terminateOutside(signalled.flatMap(({ pid }) => pid ?? []));
  }

  private kill(judged?: Straggler[]): void {
    this.trace.odls?.(1, 'sending SIGKILL to all that is left');
    const left =
      judged ?? (this.procs.allEnded ? this.shepherd.usage().map(({ pid, name }) => ({ pid, name })) : []);
    this.stragglers = busyFirst(left);
    this.procs.excuse();
    this.finish(true);
  }

  private finish(kill: boolean): void {
    this.state = 'finishing';
    this.cancelTimer?.();
    const cutShort = this.hurried || this.stragglers.some(({ busy }) => busy);
    this.shepherd.finish({ kill, failed: this.signal !== undefined || cutShort || this.procs.anyFailed });
    this.awaitRemoval();
  }

  private awaitRemoval(): void {
    const isPatient = !this.signal && !this.hurried && this.isEmpty;
    this.cancelDeadline?.();
    this.cancelDeadline = deadline(this.clock, isPatient ? SLOW_REMOVAL_MS : UNKILLABLE_MS, () =>
      this.giveUp(),
    );
  }

  private giveUp(): void {
    const path = this.shepherd.stuckOn();
    const stuck = this.shepherd.usage().slice(0, 3);
    const names = stuck.map(({ name, pid }) => `${name} (pid ${pid})`).join(', ');
    this.shepherd.giveUp();
    if (stuck.length > 0) this.conclude(`SIGKILL did not end ${names}`);
    else this.conclude(`${path ?? "the job's files"} could not be removed: its file system does not answer`);
  }

  private conclude(remains?: string): void {
    this.state = 'confirmed';
    this.cancelTimer?.();
    this.cancelDeadline?.();
    this.events.confirmed({ stragglers: this.stragglers, remains });
  }
}
