// A simulated shepherd, with ranks that follow a script. It keeps the real one's promises of order.

import assert from 'node:assert/strict';
import { constants } from 'node:os';
import { vpidOf } from '../../src/core/layout.ts';
import { contains, union } from '../../src/core/ranges.ts';
import { channelOf, nodeRankOf } from '../../src/odls/host-services.ts';
import { orderedLine } from './time.js';

export class SimShepherd {
  /** The job's PmiRuntime on this host, which the ranks call directly. */
  runtime;
  /** The job's SimClient, once a rank has started. */
  client;
  wasSignalled = false;
  #checks;
  #ranks = [];
  #hasFiles = true;
  #piecesStored = 0;
  #credit = 0;
  #unread = [];
  #live = 0;
  #lost = [];
  #finishing = false;
  /** While the ranks are stopped: the steps that they will take once they are continued. */
  #heldSteps;

  constructor(sim, host, marker, processes, channels) {
    Object.assign(this, { sim, host, marker, processes, channels });
    this.tmpDir = `/tmp/${marker}`;
    this.orders = orderedLine(sim.time);
    this.events = orderedLine(sim.time);
  }

  get isClean() {
    return this.#live === 0 && !this.#hasFiles;
  }

  openSession() {
    this.#tell(() =>
      this.processes.ready({
        port: 1,
        tmpDir: this.tmpDir,
        shmDir: '/dev/shm/job',
        heartbeatFile: '/heartbeat',
      }),
    );
  }

  store({ kind, position }, done) {
    if (kind === 'file')
      assert.equal(position, this.#piecesStored++, 'preloaded pieces come once, and in order');
    this.#tell(() => this.#finishing || done());
  }

  spawn(nodeRank, { executable, sharedEnv, ownEnv }) {
    const [role, jobIndex] = executable.argv;
    const attempt = Number(sharedEnv.ORTE_RESTART_COUNT ?? 0);
    this.client = this.sim.clients[jobIndex];
    this.#checks = this.client.checksOf(attempt);
    const { plan } = this.client;
    assert.equal(this.#piecesStored, plan.pieces ?? 0, 'a rank starts only when its files are there');
    const id = Number(ownEnv.OMPI_COMM_WORLD_RANK) + (role === 'child' ? this.#checks.size : 0);
    this.sim.checks.starting(id, this.host, this, attempt);
    this.#checks.starting(id, this.host, attempt);
    this.host.liveRanks++;
    this.#obey(() => {
      const rank = {
        id,
        nodeRank,
        alive: true,
        script: plan.scriptOf(id, attempt, this.#checks.size),
        next: 0,
        input: [],
      };
      this.#ranks[nodeRank] = rank;
      this.#live++;
      this.#checks.live.add(rank);
      rank.host = this.host;
      this.#tell(() => this.processes.started(nodeRank, 1000 + id));
      this.#step(rank);
    });
  }

  stop(name) {
    this.wasSignalled = true;
    this.#obey(() => {
      this.#tell(() => this.processes.signalled([]));
      const obedient = this.#ranks.filter((rank) => !this.sim.ignoresSignals(rank.id));
      for (const rank of obedient) this.#exit(rank, 0, constants.signals[name]);
      this.#resume();
    });
  }

  relay(name) {
    this.#obey(() => {
      if (name === 'SIGSTOP') this.#heldSteps ??= [];
      if (name === 'SIGCONT') this.#resume();
    });
  }

  kill(first, end) {
    this.#obey(() =>
      this.#ranks.slice(first, end).forEach((rank) => this.#exit(rank, 0, constants.signals.SIGKILL)),
    );
  }

  /** Only stdin is written to. */
  write(channel, bytes) {
    this.#obey(() => {
      this.#ranks[nodeRankOf(channel)].input.push(bytes);
      this.#tell(() => this.channels.wrote(channel, bytes.length));
    });
  }

  close(channel) {
    this.#obey(() => {
      const rank = this.#ranks[nodeRankOf(channel)];
      rank.inputEnded = true;
      rank.onInputEnded?.();
    });
  }

  grant(bytes) {
    this.#obey(() => {
      this.#credit += bytes;
      this.#read();
    });
  }

  finish() {
    this.wasSignalled = true;
    this.#obey(() => {
      this.sweep();
      this.#tell(() => this.processes.removed());
      this.#finishing = true;
      this.#read();
    });
  }

  /** Also what it does by itself when its daemon dies. */
  sweep() {
    this.#ranks.forEach((rank) => this.#exit(rank, 0, constants.signals.SIGKILL));
    this.#hasFiles = false;
  }

  abandon() {
    this.#obey(() => {
      this.sweep();
      this.#tell(() => this.processes.done());
    });
  }

  /** A rank that waits for a dead one's keys is answered by the PMI server. */
  toldOfLoss(procs) {
    for (const rank of this.#ranks) if (contains(procs, rank.fetchesFrom ?? -1)) rank.endFetch();
    this.#lost = union(this.#lost, procs);
  }

  giveUp() {
    throw new Error('the daemon gave up on a shepherd that was not stuck');
  }

  // Simulated ranks have no descendants, no files and no memory.
  own() {}
  terminateOutside() {}
  resize() {}
  usage = () => [];
  libraryOf = () => undefined;
  pidsOf = () => [];
  usedBy = () => undefined;
  sample = (_detail, done) => this.#tell(() => done(new Map()));
  stuckOn = () => undefined;
  outOfMemory = () => false;

  #obey(action) {
    this.orders(this.sim.costs.localMs(), () => this.host.process.alive && action());
  }

  #tell(action) {
    this.events(this.sim.costs.localMs(), () => this.host.process.run(action));
  }

  #resume() {
    const steps = this.#heldSteps ?? [];
    this.#heldSteps = undefined;
    for (const rank of steps) this.#step(rank);
  }

  /** A rank's exit may be told before its last output, as the real one's may. */
  #exit(rank, code, signal) {
    if (!rank.alive) return;
    rank.alive = false;
    this.#live--;
    this.#checks.live.delete(rank);
    this.host.liveRanks--;
    this.#checks.exited(rank.id, code, signal);
    this.#tell(() => this.processes.exited(rank.nodeRank, code, signal));
    this.#tell(() => this.channels.closed(channelOf(rank.nodeRank, 'stdin')));
    const started = this.#ranks.length;
    if (this.#live === 0) this.#tell(() => this.processes.empty(started));
  }

  #read() {
    while (this.#credit > 0 && this.#unread.length > 0) {
      const { rank, stream, bytes, then } = this.#unread.shift();
      this.#credit -= bytes.length;
      this.#checks.read(bytes.length);
      this.#tell(() => this.channels.data(channelOf(rank.nodeRank, stream), bytes));
      then?.();
    }
    if (!this.#finishing || this.#unread.length > 0) return;
    this.#finishing = false;
    this.#tell(() => this.processes.done());
  }

  #step(rank) {
    if (!rank.alive) return;
    if (this.#heldSteps) return void this.#heldSteps.push(rank);
    const { sim, runtime } = this;
    const checks = this.#checks;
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
      case 'listening':
      case 'finalized':
        return this.#tell(() => {
          runtime.report(rank.id, { kind: verb });
          goOn();
        });
      case 'read stdin':
        rank.onInputEnded = () => {
          checks.readInput(rank.input);
          goOn();
        };
        return rank.inputEnded && rank.onInputEnded();
      case 'write': {
        // A pipe takes a short write at once, and blocks a long one.
        const blocks = count > 1000;
        const bytes = checks.write(rank.id, value, count);
        this.#unread.push({ rank, stream: value, bytes, then: blocks ? goOn : undefined });
        sim.time.at(sim.time.now + sim.costs.localMs(), () => this.#read());
        return blocks || goOn();
      }
      case 'gather':
        return this.#tell(() =>
          runtime.join(rank.id, value.collective, checks.joining(rank.id, value), (result) => {
            checks.released(value, value.collective.members, result);
            goOn();
          }),
        );
      case 'fetch':
        return this.#tell(() => {
          const world = this.client.job.life.attempt?.procs.worlds[0];
          // The HNP has given up on this attempt.
          if (!world || checks !== this.client.checksOf(this.client.attempt)) return;
          const owner = vpidOf(world.layout, value);
          if (contains(this.#lost, value)) return goOn();
          let isOver = false;
          rank.fetchesFrom = value;
          rank.endFetch = () => {
            if (!isOver) goOn();
            isOver = true;
          };
          const { endFetch } = rank;
          runtime.fetch(owner, Buffer.from([7]), (reply) => {
            checks.fetched(owner, reply);
            endFetch();
          });
        });
      case 'spawn': {
        const app = {
          argv: ['child', `${this.client.index}`],
          cwd: '/',
          env: [],
          searchPath: [],
          size: value,
        };
        const answered = ({ kind }) => {
          // Parent and children then meet, as in MPI_Comm_spawn.
          if (kind !== 'spawned') rank.next++;
          goOn();
        };
        return this.#tell(() => runtime.ask(rank.id, { kind: 'spawn', apps: [app], preput: [] }, answered));
      }
    }
  }
}
