// The two ways to wait for an operation: blocking, and through a promise. Both look for a moment before
// they sleep, because most answers come sooner than a sleeping process wakes.

import { system } from '../system.ts';
import type { Operation } from './operation.ts';
import type { Reactor } from './reactor.ts';
import type { WaitNotes } from './wait-notes.ts';

/** How long to go on looking after the last sign of life, in ms, and when to start offering the CPU. */
const LOOK = { blocking: 0.5, awaiting: 0.1, crowded: 0.02, greedily: 0.02 };
/** Descriptors get one turn in this many plus one, when the answer is expected in memory or on one socket. */
const RARELY = 1023;
const NOW_AND_THEN = 31;
/** After this many operations that needed no waiting, the event loop gets a turn all the same. */
const BREATHE_AFTER = 1024;
const GLANCES = 100;

export class Waiter {
  private readonly awaited = new Set<Operation>();
  private blockedOn: Operation | undefined;
  private turns = 0;
  private scheduled = false;
  private keptAlive = false;
  private lastWork = 0;
  private withoutWaiting = 0;
  private heldBack: (() => void)[] | undefined = undefined;

  /** `crowded` says that the host has more ranks than CPUs. */
  constructor(
    private readonly reactor: Reactor,
    private readonly crowded: boolean,
    private readonly notes: WaitNotes,
  ) {
    reactor.onWake = () => this.schedule();
  }

  /** `link` is where the answer will come, if that is known. Throws the operation's error. */
  block(operation: Operation, link: { peek?(): boolean } | undefined): void {
    const { reactor } = this;
    const socket = link?.peek === undefined ? undefined : link;
    const anySocket = link === undefined && reactor.streams > 0;
    const mask = this.crowded || anySocket ? 0 : socket ? NOW_AND_THEN : RARELY;
    let idleSince = 0;
    while (!operation.done) {
      if (socket !== undefined && socket.peek!()) idleSince = 0;
      if (reactor.pollMemory()) idleSince = 0;
      if (((this.turns = (this.turns + 1) & RARELY) & mask) === 0)
        idleSince = this.lookAround(operation, idleSince);
    }
    if (this.blockedOn !== undefined) {
      this.blockedOn = undefined;
      this.notes.ended(operation);
    }
    // The call may have used up the wake-up that an awaited operation counted on.
    if (this.keptAlive) this.schedule();
    if (operation.error !== undefined) throw operation.error;
  }

  promise<Result>(operation: Operation, result: () => Result): Promise<Result> {
    if (!operation.done) this.reactor.pollMemory();
    if (this.keptAlive || !operation.done) this.schedule();
    if (operation.done && ++this.withoutWaiting === BREATHE_AFTER) this.breathe();
    return new Promise((resolve, reject) => {
      const settle = (): void => (operation.error ? reject(operation.error) : resolve(result()));
      if (operation.done) return this.inOrder(settle);
      this.awaited.add(operation);
      operation.onDone = () => {
        this.awaited.delete(operation);
        this.notes.ended(operation);
        this.inOrder(settle);
      };
    });
  }

  /** For a step of a collective, whose peer is mostly about to answer: a few microseconds of looking. */
  glance(operation: Operation): Operation {
    for (let left = this.crowded ? 0 : GLANCES; left > 0 && !operation.done; left--)
      this.reactor.pollMemory();
    return operation;
  }

  /** Fails every awaited operation. */
  abandon(reason: string): void {
    for (const operation of this.awaited) operation.fail(new Error(`${operation.describe()}: ${reason}`));
  }

  private inOrder(settle: () => void): void {
    if (this.heldBack) this.heldBack.push(settle);
    else settle();
  }

  private breathe(): void {
    const held: (() => void)[] = (this.heldBack = []);
    setImmediate(() => {
      this.heldBack = undefined;
      this.withoutWaiting = 0;
      for (const settle of held) settle();
    });
  }

  /** One slow turn of a blocking wait. Returns since when nothing has happened; 0 is not yet known. */
  private lookAround(operation: Operation, idleSince: number): number {
    const { reactor } = this;
    this.blockedOn = operation;
    if (reactor.pollDescriptors(0) || operation.done) return 0;
    const now = performance.now();
    if (idleSince === 0) return now;
    if (now - idleSince < (this.crowded ? LOOK.crowded : LOOK.blocking)) {
      // The peer may be waiting for this very CPU.
      if (this.crowded || now - idleSince > LOOK.greedily) system.yieldCpu();
      return idleSince;
    }
    this.notes.watch(this.awaited, this.blockingWait);
    if (reactor.prepareToSleep()) reactor.pollDescriptors(-1);
    return 0;
  }

  private readonly blockingWait = (): Operation | undefined => this.blockedOn;

  private schedule(): void {
    this.lastWork = 0;
    if (this.scheduled) return;
    this.scheduled = true;
    setImmediate(this.turn);
  }

  /** One look at memory for each turn of the event loop, which watches the descriptors itself. */
  private readonly turn = (): void => {
    const { reactor } = this;
    const now = performance.now();
    if (reactor.pollMemory() || this.lastWork === 0) this.lastWork = now;
    const looking = !this.crowded && now - this.lastWork < LOOK.awaiting;
    this.scheduled = this.awaited.size > 0 && (looking || !reactor.prepareToSleep());
    const waiting = this.awaited.size > 0;
    if (waiting !== this.keptAlive) reactor.keepAlive((this.keptAlive = waiting));
    if (this.scheduled) setImmediate(this.turn);
    else if (waiting) this.notes.watch(this.awaited, this.blockingWait);
  };
}
