// Simulated time and chance. Nothing else decides the order of events, so a seed reproduces its run.

/** Mulberry32. */
export function createRandom(seed) {
  let state = seed >>> 0;
  const next = () => {
    let bits = (state = (state + 0x6d2b79f5) >>> 0);
    bits = Math.imul(bits ^ (bits >>> 15), bits | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return ((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32;
  };
  const below = (count) => Math.floor(next() * count);
  return { next, below, chance: (share) => next() < share, pick: (items) => items[below(items.length)] };
}

const isBefore = (a, b) => a.time < b.time || (a.time === b.time && a.order < b.order);

export class Time {
  now = 0;
  steps = 0;
  #heap = [];
  #order = 0;
  #soon = [];

  at(time, action) {
    const event = { time: Math.max(time, this.now), order: this.#order++, action };
    let index = this.#heap.length;
    for (let parent; index > 0 && isBefore(event, this.#heap[(parent = (index - 1) >> 1)]); index = parent)
      this.#heap[index] = this.#heap[parent];
    this.#heap[index] = event;
    return event;
  }

  soon(action) {
    this.#soon.push(action);
  }

  /** Runs one event and all that it asks for `soon`. False when there is none left. */
  step() {
    if (this.#soon.length === 0) {
      let event;
      while ((event = this.#take()) && !event.action);
      if (!event) return false;
      this.now = event.time;
      event.action();
    }
    for (let index = 0; index < this.#soon.length; index++) this.#soon[index]();
    this.#soon.length = 0;
    this.steps++;
    return true;
  }

  #take() {
    const heap = this.#heap;
    const [first, last] = [heap[0], heap.pop()];
    if (heap.length === 0) return first;
    let index = 0;
    for (let child; (child = 2 * index + 1) < heap.length; index = child) {
      if (child + 1 < heap.length && isBefore(heap[child + 1], heap[child])) child++;
      if (!isBefore(heap[child], last)) break;
      heap[index] = heap[child];
    }
    heap[index] = last;
    return first;
  }
}

/** A simulated process, and its Clock. Stopped, it keeps its events for later; dead, it drops them. */
export class Process {
  alive = true;
  #time;
  #held;

  constructor(time) {
    this.#time = time;
  }

  run(action) {
    if (this.#held) this.#held.push(action);
    else if (this.alive) action();
  }

  stopFor(milliseconds) {
    if (this.#held) return;
    this.#held = [];
    this.#time.at(this.#time.now + milliseconds, () => this.#resume());
  }

  #resume() {
    const action = this.#held.shift();
    if (!action) return void (this.#held = undefined);
    this.#time.at(this.#time.now, () => this.#resume());
    if (this.alive) action();
  }

  now() {
    return this.#time.now;
  }

  after(milliseconds, action) {
    let cancelled = false;
    const event = this.#time.at(this.#time.now + milliseconds, () => this.run(() => cancelled || action()));
    return () => void ((cancelled = true), (event.action = undefined));
  }

  soon(action) {
    this.#time.soon(() => this.alive && action());
  }
}

/** Returns a function that runs actions in the order given, each no sooner than its delay. */
export function orderedLine(time) {
  let last = 0;
  return (delay, action) => void time.at((last = Math.max(last, time.now + delay)), action);
}
