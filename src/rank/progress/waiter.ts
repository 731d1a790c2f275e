// The two ways to wait for an operation: blocking, and through a promise. Both look for a moment before
// they sleep, because most answers come sooner than a sleeping process wakes.

import { system } from '../system.ts';
import type { Operation } from './operation.ts';
import type { Reactor } from './reactor.ts';
import type { WaitNotes } from './wait-notes.ts';

/** How long to go on looking after the last sign of life, in ms. */
const LOOK = { blocking: 0.5, awaiting: 0.05, crowded: 0.02 };
/** While the awaited peer writes to memory, descriptors get one turn in 1,024. */
const RARELY = 1023;

export class Waiter {
  private readonly awaited = new Set<Operation>();
  private blockedOn: Operation | undefined;
  private turns = 0;
  private scheduled = false;
  private keptAlive = false;
  private lastWork = 0;

  /** `crowded` says that the host has more ranks than CPUs. */
  constructor(
    private readonly reactor: Reactor,
    private readonly crowded: boolean,
    private readonly notes: WaitNotes,
  ) {
    reactor.onWake = () => this.schedule();
  }

  /** `inMemory` says that the answer will not come through a descriptor. Throws the operation's error. */
  block(operation: Operation, inMemory: boolean): void {
    const { reactor } = this;
    const mask = inMemory && !this.crowded ? RARELY : 0;
    let idleSince = 0;
    while (!operation.done) {
      if (reactor.pollMemory()) idleSince = 0;
      if (operation.done || ((this.turns = (this.turns + 1) & RARELY) & mask) !== 0) continue;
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
    if (operation.done) return operation.error ? Promise.reject(operation.error) : Promise.resolve(result());
    return new Promise((resolve, reject) => {
      this.awaited.add(operation);
      operation.onDone = () => {
        this.awaited.delete(operation);
        this.notes.ended(operation);
        if (operation.error) reject(operation.error);
        else resolve(result());
      };
    });
  }

  /** Fails every awaited operation. */
  abandon(reason: string): void {
    for (const operation of this.awaited) operation.fail(new Error(`${operation.describe()}: ${reason}`));
  }

  /** One slow turn of a blocking wait. Returns since when nothing has happened; 0 is not yet known. */
  private lookAround(operation: Operation, idleSince: number): number {
    const { reactor } = this;
    this.blockedOn = operation;
    if (reactor.pollDescriptors(0)) return 0;
    const now = performance.now();
    if (idleSince === 0) return now;
    if (now - idleSince < (this.crowded ? LOOK.crowded : LOOK.blocking)) {
      // The peer may be waiting for this very CPU.
      system.yieldCpu();
      return idleSince;
    }
    this.notes.watch(this.longestWait);
    if (reactor.prepareToSleep()) reactor.pollDescriptors(-1);
    return 0;
  }

  private readonly longestWait = (): [Operation | undefined, number] => {
    const [oldest] = this.awaited;
    return this.blockedOn ? [this.blockedOn, this.awaited.size] : [oldest, this.awaited.size - 1];
  };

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
    else if (waiting) this.notes.watch(this.longestWait);
  };
}
