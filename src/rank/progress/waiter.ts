// The two ways to wait for an operation: blocking, and through a promise. Both look for a moment before
// they sleep, because most answers come sooner than a sleeping process wakes.

// The global of this name is a getter, which would be called at each use.
import { performance } from 'node:perf_hooks';
import { system } from '../system.ts';
import type { Operation, Peekable } from './operation.ts';
import type { Reactor } from './reactor.ts';
import type { WaitNotes } from './wait-notes.ts';

/** How long to go on looking after the last sign of life, in ms, and when to start offering the CPU. */
const LOOK = { patiently: 0.5, crowded: 0.02, greedily: 0.02 };
/** Descriptors get one turn in this many plus one, when the answer is expected in memory or on one socket. */
const RARELY = 1023;
const NOW_AND_THEN = 31;
/** After this many operations that needed no waiting, the event loop gets a turn all the same. */
const BREATHE_AFTER = 1024;
/** How many polls one microtask makes. */
const POLLS = 32;
/** Lingering keeps the event loop from its next turn for at most this many ms. */
const LINGER_AT_MOST = 0.2;
const RESOLVED = Promise.resolve();

export class Waiter {
  /** Oldest first. Those that have ended are dropped in batches, which is cheaper than a Set. */
  private awaited: Operation[] = [];
  private unfinished = 0;
  private blockedOn: Operation | undefined;
  private turns = 0;
  private scheduled = false;
  private lingering = false;
  private lingeringSince = 0;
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

  /** Throws the operation's error. */
  block(operation: Operation): void {
    const { link } = operation;
    const peeking = link?.peek !== undefined;
    const mask = this.crowded || this.needsDescriptors(link) ? 0 : peeking ? NOW_AND_THEN : RARELY;
    let idleSince = 0;
    while (!operation.done) {
      if (this.poll(link)) idleSince = 0;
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

  /** The promise is also rejected if `start` throws. */
  promise<Result>(start: () => Operation<Result>): Promise<Result> {
    let operation: Operation<Result>;
    try {
      operation = start();
      if (!operation.done) this.reactor.pollMemory();
    } catch (error) {
      return Promise.reject(error as Error);
    }
    if (this.keptAlive || !operation.done) this.schedule();
    if (operation.done && ++this.withoutWaiting === BREATHE_AFTER) this.breathe();
    const succeeded = operation.done && operation.error === undefined;
    return succeeded && !this.heldBack ? Promise.resolve(operation.result()) : this.settleLater(operation);
  }

  /** Fails every awaited operation. */
  abandon(reason: string): void {
    for (const operation of this.pending()) operation.fail(new Error(`${operation.describe()}: ${reason}`));
  }

  private settleLater<Result>(operation: Operation<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const settle = (): void => (operation.error ? reject(operation.error) : resolve(operation.result()));
      if (operation.done) this.inOrder(settle);
      else this.await(operation, settle);
    });
  }

  private await(operation: Operation, settle: () => void): void {
    this.awaited.push(operation);
    this.unfinished++;
    operation.whenDone(() => {
      this.unfinished--;
      this.notes.ended(operation);
      this.inOrder(settle);
    });
    this.lingerSoon();
  }

  /** Looks at memory and at `link`, and says whether anything had come. */
  private poll(link: Peekable | undefined): boolean {
    const peeked = link?.peek?.() === true;
    return this.reactor.pollMemory() || peeked;
  }

  /** Whether the answer may come on a socket that `poll` does not look at. */
  private needsDescriptors(link: Peekable | undefined): boolean {
    return link === undefined && this.reactor.streams > 0;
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
    if (this.keepsLooking(now - idleSince)) return idleSince;
    this.notes.watch(this.pending);
    if (reactor.prepareToSleep()) reactor.pollDescriptors(-1);
    return 0;
  }

  /** Whether to look again, rather than sleep, after `idleMs` with no sign of life. */
  private keepsLooking(idleMs: number): boolean {
    if (idleMs >= (this.crowded ? LOOK.crowded : LOOK.patiently)) return false;
    // The peer may be waiting for this very CPU.
    if (this.crowded || idleMs > LOOK.greedily) system.yieldCpu();
    return true;
  }

  private readonly pending = (): Operation[] =>
    [this.blockedOn, ...this.awaited].filter((one): one is Operation => one?.done === false);

  private schedule(): void {
    this.lastWork = 0;
    if (this.scheduled) return;
    this.scheduled = true;
    setImmediate(this.turn);
  }

  private lingerSoon(): void {
    if (this.lingering || this.crowded) return;
    this.lingering = true;
    void RESOLVED.then(this.linger);
  }

  /** A few polls in a microtask, so after the program has started all that it can without an answer. */
  private readonly linger = (): void => {
    this.lingering = false;
    if (this.unfinished === 0) return;
    const now = performance.now();
    this.lingeringSince ||= now;
    this.lastWork ||= now;
    if (now - this.lingeringSince > LINGER_AT_MOST || now - this.lastWork > LOOK.greedily) return;
    if (this.pollUntilOneEnds()) this.lastWork = 0;
    if (this.unfinished > 0) this.lingerSoon();
  };

  /** Gives up after a few polls, and says whether anything had come. */
  private pollUntilOneEnds(): boolean {
    const { reactor, unfinished } = this;
    const link = this.awaited.at(-1)?.link;
    let heard = false;
    for (let left = this.needsDescriptors(link) ? 1 : POLLS; left > 0; left--) {
      if (this.poll(link)) heard = true;
      if (this.unfinished < unfinished) return true;
    }
    return (reactor.streams > 0 && reactor.pollDescriptors(0)) || heard;
  }

  /** One look at memory for each turn of the event loop, which watches the descriptors itself. */
  private readonly turn = (): void => {
    const { reactor } = this;
    const now = performance.now();
    this.lingeringSince = 0;
    if (reactor.pollMemory() || this.lastWork === 0) this.lastWork = now;
    this.scheduled =
      this.unfinished > 0 && (this.keepsLooking(now - this.lastWork) || !reactor.prepareToSleep());
    const waiting = this.unfinished > 0;
    if (this.awaited.length > 2 * this.unfinished) this.awaited = this.pending();
    if (waiting !== this.keptAlive) reactor.keepAlive((this.keptAlive = waiting));
    if (this.scheduled) setImmediate(this.turn);
    else if (waiting) this.notes.watch(this.pending);
  };
}
