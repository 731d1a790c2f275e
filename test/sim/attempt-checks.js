// What must hold for the processes of one attempt at a job. It knows nothing of how the code works.

import assert from 'node:assert/strict';
import { valuesOf } from '../../src/core/ranges.ts';
import { OUTPUT_WINDOW } from '../../src/iof/output-relay.ts';

/** A host's shepherd, queue and link each hold a window, and may overshoot it by one write. */
const HELD_PER_HOST = 3 * (OUTPUT_WINDOW + 150_000);

export class AttemptChecks {
  /** That of its first world. */
  size;
  /** By process, the name of its host. */
  started = new Map();
  /** The processes that run now. */
  live = new Set();
  /** Those that were ever reported dead to a survivor. */
  lost = new Set();
  succeeded = new Set();
  #streams = new Map();
  #held = 0;
  #gathers = new Map();
  #serials = new Set();

  constructor(sim, plan) {
    this.sim = sim;
    this.plan = plan;
  }

  starting(proc, host, attempt) {
    const { names, slots, isDvm, spares } = this.sim;
    assert(!this.started.has(proc), `process ${proc} started twice`);
    this.started.set(proc, host.name);
    // Elsewhere the host depends on which slots are free.
    if (isDvm || attempt > 0 || proc >= this.plan.size || (spares && this.plan.byNode)) return;
    const expected = names[this.plan.byNode ? proc % names.length : Math.floor(proc / slots)];
    assert.equal(host.name, expected, `rank ${proc} started on the wrong host`);
  }

  exited(proc, code, signal) {
    if (!code && !signal) this.succeeded.add(proc);
  }

  readInput(pieces) {
    assert(Buffer.concat(pieces).equals(this.plan.input), 'a rank did not get stdin whole');
  }

  /** Returns what the rank brings. */
  joining(rank, gather) {
    const state = this.#gathers.get(gather) ?? { arrived: new Set(), brought: [] };
    this.#gathers.set(gather, state);
    state.arrived.add(rank);
    if (rank % gather.every !== 0) return null;
    state.brought.push(`${gather.tag}:${rank}`);
    return Buffer.from(state.brought.at(-1));
  }

  released(gather, members, result) {
    const state = this.#gathers.get(gather);
    const absent = state.first ? [] : valuesOf(members).filter((proc) => !state.arrived.has(proc));
    const isExcused = (proc) => this.plan.survivesLosses && this.lost.has(proc);
    assert(absent.every(isExcused), 'a collective was released early');
    if (state.first) {
      // At scale, comparing each host's copy whole would be most of the work.
      const sample = this.sim.rough ? result.parts : result.parts.slice(0, 3);
      assert(
        result.serial === state.serial && result.parts.length === state.first.length,
        'members got different results',
      );
      if (result !== state.checked)
        assert(
          sample.every((part, index) => `${part}` === state.first[index]),
          'members got different results',
        );
    } else {
      state.first = result.parts.map(String);
      state.serial = result.serial;
      // What a lost process brought may or may not have got through.
      const ofSurvivors = (parts) =>
        parts.filter((part) => !this.lost.has(Number(part.split(':')[1]))).sort();
      assert.deepEqual(
        ofSurvivors(state.first),
        ofSurvivors(state.brought),
        'an allgather was incomplete, or mixed epochs',
      );
      assert(!this.#serials.has(result.serial), 'a serial was used twice');
      this.#serials.add(result.serial);
    }
    state.checked = result;
  }

  fetched(owner, reply) {
    assert.equal(`${reply}`, `${owner} 7`, 'a fetch was answered by the wrong daemon');
  }

  /** Returns bytes that differ from place to place, and end a line now and then. */
  write(rank, name, count) {
    const key = `${name} of rank ${rank}`;
    const stream = this.#streams.get(key) ?? { pending: Buffer.alloc(0), writes: 0 };
    const bytes = Buffer.alloc(count, `${key}, write ${stream.writes++}\n`);
    stream.pending = Buffer.concat([stream.pending, bytes]);
    this.#streams.set(key, stream);
    return bytes;
  }

  read(count) {
    this.#held += count;
    assert(this.#held <= HELD_PER_HOST * this.sim.hosts.size, 'output piled up without bound');
  }

  delivered(chunks) {
    for (const [source, name, bytes] of chunks) {
      const rank = source.rank + (source.world > 0 ? this.size : 0);
      const stream = this.#streams.get(`${name} of rank ${rank}`);
      assert(
        stream.pending.subarray(0, bytes.length).equals(bytes),
        `${name} of rank ${rank} is not a prefix of what it wrote`,
      );
      stream.pending = stream.pending.subarray(bytes.length);
    }
  }

  consumed(chunks) {
    for (const [, , bytes] of chunks) this.#held -= bytes.length;
  }

  allOutputDelivered() {
    for (const [key, { pending }] of this.#streams)
      assert.equal(pending.length, 0, `the end of ${key} was lost`);
  }
}
