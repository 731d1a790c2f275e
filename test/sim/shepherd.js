// A simulated shepherd, with ranks that follow a script. It keeps the real one's promises of order.

import { constants } from 'node:os';
import { channelOf } from '../../src/odls/site.ts';
import { orderedLine } from './time.js';

export class SimShepherd {
  /** The job's PmiRuntime on this host, which the ranks call directly. */
  runtime;
  ranks = [];
  hasFiles = true;
  #credit = 0;
  #unread = [];
  #live = 0;
  #signalled = false;
  #finishing = false;

  constructor(sim, host, processes, channels) {
    Object.assign(this, {
      sim,
      host,
      processes,
      channels,
      orders: orderedLine(sim.time),
      events: orderedLine(sim.time),
    });
  }

  openSession() {
    this.#tell(() => this.processes.ready({ port: 1, tmpDir: '/tmp/job', shmDir: '/dev/shm/job' }));
  }

  get isClean() {
    return this.#live === 0 && !this.hasFiles;
  }

  spawn(slot, { ownEnv }) {
    const id = Number(ownEnv.OMPI_COMM_WORLD_RANK);
    this.sim.checks.starting(id, this.host, this.#signalled);
    this.#obey(() => {
      const rank = (this.ranks[slot] = {
        id,
        slot,
        alive: true,
        script: this.sim.scriptOf(id),
        next: 0,
        epoch: 0,
      });
      this.#live++;
      this.#tell(() => this.processes.started(slot, 1000 + id));
      this.#step(rank);
    });
  }

  stop(name) {
    this.#signalled = true;
    this.#obey(() => this.#tell(() => this.processes.signalled([])));
    this.#obey(() =>
      this.ranks.forEach(
        (rank) => this.sim.ignoresSignals(rank.id) || this.#exit(rank, 0, constants.signals[name]),
      ),
    );
  }

  grant(bytes) {
    this.#obey(() => ((this.#credit += bytes), this.#read()));
  }

  finish() {
    this.#signalled = true;
    this.#obey(() => {
      this.sweep();
      this.#tell(() => this.processes.removed());
      this.#finishing = true;
      this.#read();
    });
  }

  /** Also what it does by itself when its daemon dies. */
  sweep() {
    for (const rank of this.ranks) this.#exit(rank, 0, constants.signals.SIGKILL);
    this.hasFiles = false;
  }

  abandon() {
    this.#obey(() => (this.sweep(), this.#tell(() => this.processes.done())));
  }

  write() {}
  close() {}
  own() {}
  terminateOutside() {}
  usage = () => [];
  stuckOn = () => undefined;
  outOfMemory = () => false;

  #obey(action) {
    this.orders(this.sim.costs.localMs(), () => this.host.process.alive && action());
  }

  #tell(action) {
    this.events(this.sim.costs.localMs(), () => this.host.process.run(action));
  }

  /** A rank's exit may be told before its last output, as the real one's may. */
  #exit(rank, code, signal) {
    if (!rank.alive) return;
    rank.alive = false;
    this.sim.checks.exited(rank.id, code, signal);
    this.#tell(() => this.processes.exited(rank.slot, code, signal));
    const slots = this.ranks.length;
    if (--this.#live === 0) this.#tell(() => this.processes.empty(slots));
  }

  #read() {
    while (this.#credit > 0 && this.#unread.length > 0) {
      const { rank, stream, bytes, then } = this.#unread.shift();
      this.#credit -= bytes.length;
      this.sim.checks.read(bytes.length);
      this.#tell(() => this.channels.data(channelOf(rank.slot, stream), bytes));
      then?.();
    }
    if (!this.#finishing || this.#unread.length > 0) return;
    this.#finishing = false;
    this.#tell(() => this.processes.done());
  }

  #step(rank) {
    if (!rank.alive) return;
    const { sim, runtime } = this;
    const [verb, value, count] = rank.script[rank.next++] ?? ['exit', 0];
    const goOn = (delay = sim.costs.localMs()) => sim.time.at(sim.time.now + delay, () => this.#step(rank));
    switch (verb) {
      case 'sleep':
        return goOn(value);
      case 'hang':
        return;
      case 'exit':
      case 'die':
        if (rank.next <= rank.script.length) sim.checks.faultStruck();
        return this.#exit(rank, verb === 'exit' ? value : 0, verb === 'die' ? value : 0);
      case 'abort':
        sim.checks.faultStruck();
        return this.#tell(() => runtime.report(rank.id, { kind: 'abort', code: value, message: '' }));
      case 'initialized':
      case 'finalized':
        return this.#tell(() => (runtime.report(rank.id, { kind: verb }), goOn()));
      case 'write': {
        // A pipe takes a short write at once, and blocks a long one.
        const blocks = count > 1000;
        this.#unread.push({
          rank,
          stream: value,
          bytes: sim.checks.write(rank.id, value, count),
          then: blocks ? goOn : undefined,
        });
        sim.time.at(sim.time.now + sim.costs.localMs(), () => this.#read());
        return blocks || goOn();
      }
      case 'gather':
        return this.#tell(() => {
          const data = sim.checks.joining(rank.id, value);
          runtime.join(
            rank.id,
            value.collective,
            data,
            (result) => (sim.checks.released(value, result), goOn()),
          );
        });
      case 'fetch':
        return this.#tell(() => {
          const owner = sim.vpidOfRank(value);
          runtime.fetch(owner, Buffer.from([7]), (reply) => (sim.checks.fetched(owner, reply), goOn()));
        });
    }
  }
}
