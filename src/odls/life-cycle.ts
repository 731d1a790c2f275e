// A job's life on one host: its states, the events that move it, and what is done on entering each state.
// The HNP's side is in hnp/life-cycle.ts.

import { defined } from '../core/assert.ts';
import type { StopSignal } from '../core/failure.ts';
import type { Cancel, Clock } from '../core/io.ts';
import type { Straggler } from '../core/proc-status.ts';
import { deadline } from '../core/timers.ts';
import type { Trace } from '../core/trace.ts';
import { nextState, type Transitions } from '../core/transitions.ts';
import { GracePeriod, type GraceTerms } from './grace-period.ts';
import type { Shepherd } from './host-services.ts';
import type { LocalProcs } from './local-procs.ts';

type LocalState = 'running' | 'signalled' | 'grace' | 'removing' | 'confirmed';
type LocalEvent = 'stop_job' | 'end_job' | 'stop waiting' | 'shepherd gone' | 'give up';

const TRANSITIONS: Transitions<LocalState, LocalEvent> = {
  // Ranks start and run. If the shepherd dies, that is reported as a failure, and the HNP ends the job.
  running: { stop_job: 'signalled', end_job: 'grace' },
  // The ranks have been sent the job's signal, and no more of them start.
  signalled: { end_job: 'grace' },
  // Ranks and descendants have the grace period to end.
  grace: { 'stop waiting': 'removing', 'shepherd gone': 'confirmed' },
  // The shepherd kills what is left, removes the job's files and delivers the last output.
  removing: { 'shepherd gone': 'confirmed', 'give up': 'confirmed' },
  confirmed: {},
};

/** A process that outlasts SIGKILL by this much is stuck in the kernel. */
const UNKILLABLE_MS = 8000;
/** After success, removing a large directory is given this long. */
const SLOW_REMOVAL_MS = 60_000;
/** A report names a few; the rest would only fill the message. */
const STRAGGLERS_NAMED = 1000;

export interface Confirmation {
  readonly stragglers: Straggler[];
  readonly remains?: string;
}

export interface LocalLifeEvents {
  isHeldBack(): boolean;
  lingering(busy: Straggler[]): void;
  confirmed(confirmation: Confirmation): void;
}

export interface EndTerms extends GraceTerms {
  readonly keepDescendants: boolean;
}

const busyFirst = (stragglers: Straggler[]): Straggler[] =>
  stragglers.toSorted((a, b) => Number(b.busy ?? false) - Number(a.busy ?? false)).slice(0, STRAGGLERS_NAMED);

export class LocalLifeCycle {
  /** That of stop_job. */
  signal?: StopSignal;
  isShepherdGone = false;
  private state: LocalState = 'running';
  private terms?: EndTerms;
  /** kill_job has come. It is urgent, and may overtake end_job. */
  private isHurried = false;
  private sparesDescendants = false;
  private ticksWithoutRanks = 0;
  /** How many ranks had started when the shepherd last found no process below it. */
  private startedWhenEmpty = 0;
  private stragglers: Straggler[] = [];
  private remains?: string;
  private cancelGrace?: Cancel;
  private cancelDeadline?: Cancel;

  constructor(
    private readonly shepherd: Shepherd,
    private readonly procs: LocalProcs,
    private readonly clock: Clock,
    private readonly trace: Trace,
    private readonly events: LocalLifeEvents,
  ) {}

  stop(signal: StopSignal): void {
    this.signal = signal;
    this.advance('stop_job');
  }

  end(terms: EndTerms): void {
    this.terms = terms;
    this.advance('end_job');
  }

  hurry(): void {
    const wasPatient = !this.isHurried && !this.signal;
    this.isHurried = true;
    if (wasPatient && this.cancelDeadline) this.awaitRemoval();
    this.review();
  }

  shepherdEmpty(started: number): void {
    this.startedWhenEmpty = started;
    this.review();
  }

  /** Only output is left to deliver, and that takes as long as its reader does. */
  filesRemoved(): void {
    this.cancelDeadline?.();
    this.cancelDeadline = undefined;
  }

  shepherdGone(): void {
    this.isShepherdGone = true;
    this.procs.abandon();
    this.review();
  }

  /** Moves on if there is nothing more to wait for. Call whenever a process has ended. */
  review(): void {
    const { state, procs } = this;
    if (state !== 'grace' && state !== 'removing') return;
    if (this.isShepherdGone) return this.advance('shepherd gone');
    if (state === 'removing') return;
    if (procs.allEnded && this.isEmpty) return this.advance('stop waiting');
    this.sparesDescendants = procs.allEnded && defined(this.terms).keepDescendants;
    if (this.sparesDescendants) return this.advance('stop waiting');
    if (this.isHurried) this.killStragglers();
  }

  private advance(event: LocalEvent): void {
    this.state = nextState(TRANSITIONS, this.state, event);
    switch (this.state) {
      case 'running':
        return;
      case 'signalled':
        return this.enterSignalled();
      case 'grace':
        return this.enterGrace();
      case 'removing':
        return this.enterRemoving();
      case 'confirmed':
        return this.enterConfirmed();
    }
  }

  private enterSignalled(): void {
    this.trace.odls?.(1, `sending ${this.signal} to the local ranks`);
    this.procs.cancelUnstarted();
    this.shepherd.stop(defined(this.signal));
  }

  private enterGrace(): void {
    // Busy descendants are waited for only after success.
    const usage = this.signal ? undefined : () => this.shepherd.usage();
    this.cancelGrace = new GracePeriod(this.clock, defined(this.terms), usage, {
      isHeldBack: () => this.events.isHeldBack(),
      ticked: () => this.terminateDescendants(),
      lingering: (busy) => this.events.lingering(busy.slice(0, STRAGGLERS_NAMED)),
      expired: (stragglers) => this.killStragglers(stragglers),
    }).cancel;
    this.review();
  }

  private enterRemoving(): void {
    this.cancelGrace?.();
    const kill = !this.sparesDescendants;
    if (kill) this.procs.markKilledByUs();
    const isCutShort = this.isHurried || this.stragglers.some(({ busy }) => busy);
    const failed = this.signal !== undefined || isCutShort || this.procs.anyFailed;
    this.shepherd.finish({ kill, failed });
    this.awaitRemoval();
  }

  private enterConfirmed(): void {
    this.cancelGrace?.();
    this.cancelDeadline?.();
    this.events.confirmed({ stragglers: this.stragglers, remains: this.remains });
  }

  private get isEmpty(): boolean {
    return this.startedWhenEmpty === this.procs.startsOrdered;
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
      this.signal === 'SIGTERM' ? this.procs.byNodeRank.filter(({ ending }) => ending === 'stopped') : [];
    this.shepherd.terminateOutside(signalled.flatMap(({ pid }) => pid ?? []));
  }

  /** `judged` are those of which the grace period knows whether they are busy. */
  private killStragglers(judged?: Straggler[]): void {
    this.trace.odls?.(1, 'sending SIGKILL to all that is left');
    const left =
      judged ?? (this.procs.allEnded ? this.shepherd.usage().map(({ pid, name }) => ({ pid, name })) : []);
    this.stragglers = busyFirst(left);
    this.advance('stop waiting');
  }

  private awaitRemoval(): void {
    const isPatient = !this.signal && !this.isHurried && this.isEmpty;
    this.cancelDeadline?.();
    this.cancelDeadline = deadline(this.clock, isPatient ? SLOW_REMOVAL_MS : UNKILLABLE_MS, () =>
      this.giveUp(),
    );
  }

  private giveUp(): void {
    const path = this.shepherd.stuckOn() ?? "the job's files";
    const stuck = this.shepherd.usage().slice(0, 3);
    const names = stuck.map(({ name, pid }) => `${name} (pid ${pid})`).join(', ');
    this.shepherd.giveUp();
    this.remains =
      stuck.length > 0
        ? `SIGKILL did not end ${names}`
        : `${path} could not be removed: its file system does not answer`;
    this.advance('give up');
  }
}
