// What must hold at every step of a simulation, and at its end. It knows nothing of how the code works.

import assert from 'node:assert/strict';
import { countOf } from '../../src/core/ranges.ts';
import { OUTPUT_WINDOW } from '../../src/iof/output-relay.ts';

const BROADCASTS = ['nidmap', 'add_local_procs', 'end_job', 'halt'];
/** A host's shepherd, queue and link each hold a window, and may overshoot it by one write. */
const HELD_PER_HOST = 3 * (OUTPUT_WINDOW + 150_000);

export class Checks {
  started = new Set();
  succeeded = 0;
  struck = false;
  #streams = new Map();
  #held = 0;
  #gathers = new Map();
  #serials = new Set();

  constructor(sim) {
    this.sim = sim;
  }

  receiving(host, message) {
    this.sim.onMessage?.(host, message);
    // The daemon takes an exception for a bug in one job, and carries on.
    assert(message.failure?.kind !== 'internal', message.failure?.stack);
    host.stopped ||= message.type === 'stop_job';
    const index = BROADCASTS.indexOf(message.type);
    if (index < 0) return;
    assert(
      index > (host.lastBroadcast ?? -1),
      `${message.type} came twice, or out of order, to ${host.name}`,
    );
    host.lastBroadcast = index;
    if (message.type === 'nidmap' && host === this.sim.head) this.#checkTree();
  }

  #checkTree() {
    const { daemons } = this.sim.hnp;
    for (const { vpid, name } of daemons.up().slice(1)) {
      for (let below = vpid, hops = 0; below !== 0; below = daemons.get(below).parent) {
        assert(++hops < daemons.records.length, `the parents of ${name} form a cycle`);
        const { daemon, process } = this.sim.hosts.get(daemons.get(daemons.get(below).parent).name);
        // A daemon may already know of a loss that the HNP has yet to hear of.
        const via = daemon.router.routes.get(vpid);
        assert(via === below || (via === undefined && this.struck) || !process.alive, `no route to ${name}`);
      }
    }
  }

  starting(rank, host, signalled) {
    const { names, perHost, byNode } = this.sim;
    assert(!this.started.has(rank), `rank ${rank} started twice`);
    assert.equal(
      host.name,
      names[byNode ? rank % names.length : Math.floor(rank / perHost)],
      `rank ${rank} started on the wrong host`,
    );
    assert(!signalled && !host.stopped, `rank ${rank} started after a kill`);
    this.started.add(rank);
  }

  exited(rank, code, signal) {
    if (!code && !signal) this.succeeded++;
  }

  faultStruck() {
    this.struck = true;
  }

  /** Returns what the rank brings. */
  joining(rank, gather) {
    const state = this.#gathers.get(gather) ?? { arrived: 0, brought: [] };
    this.#gathers.set(gather, state);
    state.arrived++;
    if (rank % gather.every !== 0) return null;
    state.brought.push(`${gather.tag}:${rank}`);
    return Buffer.from(state.brought.at(-1));
  }

  released(gather, result) {
    const state = this.#gathers.get(gather);
    assert.equal(state.arrived, countOf(gather.collective.members), 'a collective was released early');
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
      [state.first, state.serial] = [result.parts.map(String), result.serial];
      assert.deepEqual(
        state.first.toSorted(),
        state.brought.toSorted(),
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
    for (const [{ rank }, name, bytes] of chunks) {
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

  finished({ status, report }) {
    assert(status !== 70, report);
    const { job, hosts, names, perHost } = this.sim;
    if (status === 0)
      assert.equal(this.succeeded, names.length * perHost, 'exit 0, though not every rank exited 0');
    for (const { name, shepherd, daemon } of hosts.values()) {
      assert(
        !shepherd || shepherd.isClean || job.unclean.has(daemon.router.vpid),
        `${name} was called clean, and is not`,
      );
    }
    if (job?.unclean.size > 0) return;
    for (const [key, { pending }] of this.#streams)
      assert.equal(pending.length, 0, `the end of ${key} was lost`);
  }

  /** Once nothing more can happen. */
  settled() {
    assert(this.sim.outcome || !this.sim.head.process.alive, 'mpirun hung');
    for (const { name, process, shepherd } of this.sim.hosts.values()) {
      assert(!process.alive, `the daemon on ${name} remains`);
      assert(!shepherd || shepherd.isClean, `processes or files remain on ${name}`);
    }
  }
}
