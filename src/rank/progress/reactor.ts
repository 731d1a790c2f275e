// Everything that can wake a rank: descriptors, timers, and memory that peers or devices write to.
// It runs the same way from Node's event loop and from inside a blocking call.

import { defined } from '../../core/assert.ts';
import { must, READABLE, system, type Watcher } from '../system.ts';

/** Something that is cheaper to look at than to be told about. */
export interface Poller {
  /** Handles what has arrived, and says whether there was anything. */
  poll(): boolean;
  /** Has a descriptor become ready at the next arrival. */
  arm(): void;
}

export interface Timer {
  cancel(): void;
}

const ADD = 1;
const DELETE = 2;
const MODIFY = 3;
const BATCH = 256;

export class Reactor {
  /** How many links deliver through descriptors alone. */
  streams = 0;
  /** Called from Node's event loop after it has had descriptors handled. */
  onWake = (): void => {};

  private readonly epoll = must<number>(system.epollCreate(), 'create an epoll set');
  private readonly clock = must<number>(system.timerCreate(), 'create a timer');
  private readonly ready = new Int32Array(2 * BATCH);
  private readonly handlers = new Map<number, (events: number) => void>();
  private readonly timers = new Set<{ due: number; fire: () => void }>();
  private readonly pollers: Poller[] = [];
  private readonly watcher: Watcher;
  private nextDue = Infinity;
  private timersAreDue = false;
  private closed = false;

  constructor() {
    const wake = (): void => {
      this.pollDescriptors(0);
      this.onWake();
    };
    this.watcher = must(system.watch(this.epoll, wake), 'watch an epoll set');
    this.watch(this.clock, () => (this.timersAreDue = true));
  }

  /** Replaces any earlier handler. A handler may be called with nothing to do. */
  watch(fd: number, handler: (events: number) => void, events = READABLE): void {
    const operation = this.handlers.has(fd) ? MODIFY : ADD;
    must(system.epollControl(this.epoll, operation, fd, events), 'watch a descriptor');
    this.handlers.set(fd, handler);
  }

  forget(fd: number): void {
    if (this.handlers.delete(fd)) system.epollControl(this.epoll, DELETE, fd, 0);
  }

  closeDescriptor(fd: number): void {
    this.forget(fd);
    system.closeFd(fd);
  }

  addPoller(poller: Poller): void {
    this.pollers.push(poller);
  }

  after(ms: number, fire: () => void): Timer {
    const timer = { due: performance.now() + ms, fire };
    this.timers.add(timer);
    if (timer.due < this.nextDue) this.setClock(timer.due);
    return { cancel: () => void this.timers.delete(timer) };
  }

  pollMemory(): boolean {
    let worked = false;
    const { pollers } = this;
    for (let index = 0; index < pollers.length; index++) if (defined(pollers[index]).poll()) worked = true;
    return worked;
  }

  pollDescriptors(timeoutMs: number): boolean {
    const count = system.epollWait(this.epoll, this.ready, BATCH, timeoutMs);
    for (let index = 0; index < count; index++)
      this.handlers.get(this.ready[2 * index]!)?.(this.ready[2 * index + 1]!);
    // Timers go last: after a long computation, an answer that came in time must beat its deadline.
    if (this.timersAreDue && count < BATCH) this.fireTimers();
    return count > 0;
  }

  /** False if something arrived meanwhile, so that the caller must not sleep. */
  prepareToSleep(): boolean {
    for (const poller of this.pollers) poller.arm();
    return !this.pollMemory();
  }

  /** Whether we keep the process from exiting. */
  keepAlive(on: boolean): void {
    if (!this.closed) system.keepAlive(this.watcher, on ? 1 : 0);
  }

  close(): void {
    this.closed = true;
    this.pollers.length = 0;
    this.timers.clear();
    this.handlers.clear();
    system.unwatch(this.watcher);
    system.closeFd(this.clock);
    system.closeFd(this.epoll);
  }

  private fireTimers(): void {
    this.timersAreDue = false;
    const now = performance.now();
    for (const timer of [...this.timers]) if (timer.due <= now && this.timers.delete(timer)) timer.fire();
    let due = Infinity;
    for (const timer of this.timers) due = Math.min(due, timer.due);
    this.setClock(due);
  }

  private setClock(due: number): void {
    this.nextDue = due;
    system.timerSet(this.clock, due === Infinity ? 0 : Math.max(1, Math.ceil(due - performance.now())));
  }
}
