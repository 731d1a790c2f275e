// A simulated ssh channel: two ordered streams that split, merge, stall, fall silent and break.

import { orderedLine } from './time.js';

/** What the kernel and ssh hold before a write asks the writer to wait. */
const BUFFER_BYTES = 256 * 1024;

class Direction {
  inFlight = 0;
  congested = false;
  /** Nothing is delivered or acknowledged until then. */
  silentUntil = 0;
  #waiting = [];

  constructor(sim, from, to) {
    Object.assign(this, { sim, from, to, line: orderedLine(sim.time) });
  }

  write(bytes) {
    const { random, costs, rough } = this.sim;
    this.inFlight += bytes.length;
    for (let rest = bytes; rest.length > 0;) {
      const size = rough && random.chance(0.4) ? 1 + random.below(rest.length) : rest.length;
      this.#waiting.push(rest.subarray(0, size));
      rest = rest.subarray(size);
      this.#later(costs.linkMs() + this.inFlight / costs.bytesPerMs, () => this.#deliver());
    }
    return !(this.congested ||= this.inFlight > BUFFER_BYTES);
  }

  /** A process that is killed may get only part of its last write out. */
  end(abruptly) {
    const last = abruptly && this.#waiting.pop();
    if (last) this.#waiting.push(last.subarray(0, this.sim.random.below(last.length)));
    this.#later(this.sim.costs.linkMs(), () => this.to.ended());
  }

  #later(delay, action) {
    this.line(delay, () => this.#whenHeard(action));
  }

  #whenHeard(action) {
    const { time } = this.sim;
    if (this.silentUntil === Infinity) return;
    if (this.silentUntil >= time.now && this.silentUntil > 0)
      time.at(this.silentUntil + 0.001, () => this.to.process.run(action));
    else this.to.process.run(action);
  }

  #deliver() {
    const merged = this.sim.rough && this.sim.random.chance(0.3) ? 3 : 1;
    const bytes = Buffer.concat(this.#waiting.splice(0, merged));
    this.inFlight -= bytes.length;
    if (bytes.length > 0 && this.to.open) this.to.events.data(bytes);
    if (!this.congested || this.inFlight > BUFFER_BYTES / 2) return;
    this.congested = false;
    this.sim.time.at(this.sim.time.now, () =>
      this.from.process.run(() => this.from.open && this.from.events.drain()),
    );
  }
}

function createEnd(process) {
  const end = {
    process,
    open: true,
    ended(reason = 'the connection closed') {
      if (!end.open) return;
      end.close();
      end.events.closed(reason);
    },
    close(abruptly = false) {
      if (end.open) end.out.end(abruptly);
      end.open = false;
    },
  };
  return end;
}

export function connect(sim, parentProcess, childProcess) {
  const ends = [createEnd(parentProcess), createEnd(childProcess)];
  const [down, up] = [new Direction(sim, ends[0], ends[1]), new Direction(sim, ends[1], ends[0])];
  [ends[0].out, ends[1].out] = [down, up];
  const [parent, child] = ends.map((end) => ({
    open: (events) => void (end.events = events),
    write: (bytes) => !end.open || end.out.write(bytes),
    close: () => end.close(),
    // TCP needs both directions, for the data and for its acknowledgement.
    farHost: () => (Math.max(down.silentUntil, up.silentUntil) > sim.time.now ? 'unacknowledging' : 'up'),
  }));
  return { parent, child, down, up, parentEnd: ends[0], childEnd: ends[1] };
}
