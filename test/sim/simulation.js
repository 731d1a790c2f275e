// The real HNP and daemons, by the thousand in one process, on simulated hosts.

import { vpidOf } from '../../src/core/layout.ts';
import { readParams } from '../../src/core/params/param.ts';
import { PLM_PARAMS } from '../../src/core/params/plm.ts';
import { RUNTIME_PARAMS } from '../../src/core/params/runtime.ts';
import { Hnp } from '../../src/hnp/hnp.ts';
import { Daemon } from '../../src/orted/daemon.ts';
import { Checks } from './checks.js';
import { connect } from './network.js';
import { SimShepherd } from './shepherd.js';
import { createRandom, Process, Time } from './time.js';

const params = readParams({ ...RUNTIME_PARAMS, ...PLM_PARAMS }, () => undefined);

export class Simulation {
  time = new Time();
  hosts = new Map();
  outcome;

  /**
   * The plan gives `names`, `perHost`, `cores`, `radix`, `byNode`, `costs`, `rough`, `scriptOf(rank)`,
   * `ignoresSignals(rank)`, `refuses(from, to)` and `readerMs(bytes)`.
   */
  constructor(plan, random = createRandom(1)) {
    Object.assign(this, plan, { random, checks: new Checks(this) });
    this.topology = Array.from({ length: plan.cores }, (_, cpu) => ({
      cpus: [cpu],
      package: 0,
      numa: 0,
      l3cache: 0,
    }));
    const addresses = plan.names.map((name) => ({ name }));
    const settings = { family: 1, levels: {}, plm: params, deadAfterMs: params.routed_dead_after * 1000 };
    this.head = this.addHost('head');
    const around = {
      ...this.surroundingsOf(this.head),
      randomHex: (count) => 'f'.repeat(2 * count),
    };
    this.hnp = new Hnp(around, { hosts: addresses, radix: plan.radix, settings });
    this.watch(this.head, this.hnp.daemon);
    this.run = this.hnp.submit(this.requestFor(addresses), {}, (event) => this.attend(event));
  }

  requestFor(addresses) {
    return {
      commands: [{ argv: ['rank'], cwd: '/', env: [], searchPath: [] }],
      placement: {
        lists: [
          {
            origin: '-H',
            bare: 'one',
            entries: addresses.map((address) => ({ address, slots: this.perHost })),
          },
        ],
        apps: [{ lists: [0] }],
        policy: { spread: { kind: this.byNode ? 'node' : 'fill' } },
      },
      environment: ['PATH=/bin'],
      setup: { umask: 0o22, limits: {}, terminal: { rows: 24, columns: 80 } },
      stdin: 'none',
      graceSeconds: 10,
      keepDescendants: false,
      maxRestarts: 0,
      params,
    };
  }

  get job() {
    return this.run.attempt?.job;
  }

  vpidOfRank(rank) {
    return vpidOf(this.job.procs.worlds[0].layout, rank);
  }

  /** As a signal or a key would reach mpirun. */
  command(command) {
    this.head.process.run(() => this.outcome || this.run.command(command));
  }

  /** The process is gone: its connections close, and its shepherd cleans up. */
  end(host, abruptly = false) {
    if (!host.process.alive) return;
    host.process.alive = false;
    for (const end of host.ends) end.close(abruptly);
    this.time.at(this.time.now + 1, () => host.shepherd?.sweep());
  }

  attend(event) {
    if (event.type === 'output') {
      this.checks.delivered(event.chunks);
      this.readerDone = Math.max(this.readerDone ?? 0, this.time.now) + this.readerMs(event.cost);
      this.head.process.after(this.readerDone - this.time.now, () => {
        this.checks.consumed(event.chunks);
        this.run.command({ ...event, type: 'consumed' });
      });
    }
    if (event.type !== 'finished') return;
    this.outcome = { ...event, time: this.time.now };
    this.checks.finished(event);
    this.head.process.soon(() => this.hnp.halt(() => this.end(this.head)));
  }

  addHost(name) {
    const host = { name, process: new Process(this.time), ends: [] };
    this.hosts.set(name, host);
    return host;
  }

  watch(host, daemon) {
    const { events } = daemon.router;
    const { deliver } = events;
    host.daemon = daemon;
    events.deliver = (message, child) => {
      this.checks.receiving(host, message);
      deliver(message, child);
    };
  }

  launch(from, { name }, events) {
    return from.process.after(this.costs.loginMs(), () => {
      if (this.refuses(from.name, name)) return events.failed({ reason: 'refused' });
      const host = this.addHost(name);
      const link = (host.link = connect(this, from.process, host.process));
      from.ends.push(link.parentEnd);
      host.ends.push(link.childEnd);
      this.watch(host, new Daemon(this.surroundingsOf(host), { exit: () => this.end(host) }));
      host.daemon.serveParent(link.child);
      events.started(link.parent);
    });
  }

  surroundingsOf(host) {
    return {
      clock: host.process,
      site: {
        facts: {
          pid: 1,
          hostname: host.name,
          arch: 'x64',
          machineId: host.name,
          topology: this.topology,
          hasFabricDevices: false,
        },
        environment: {},
        limits: {},
        ownAddresses: () => [],
        openLookups: (scope) => ({
          findProgram: ({ cwd, argv }, _env, _trace, done) =>
            scope.after(this.costs.localMs(), () => done({ cwd, argv, path: '/bin/rank', hints: {} })),
          findWritable: (paths, done) => scope.soon(() => done(paths)),
          stuckOn: () => undefined,
        }),
        openShepherd: (_marker, _scope, processes, channels) =>
          (host.shepherd = new SimShepherd(this, host, processes, channels)),
      },
      createLauncher: () => ({ launch: (address, events) => this.launch(host, address, events) }),
      createPmiServer(runtime) {
        host.shepherd.runtime = runtime;
        return {
          addWorld() {},
          procEnded() {},
          environment: () => ({ shared: {}, of: () => ({}) }),
          serve: (request, reply) => reply(Buffer.from(`${runtime.vpid} ${request[0]}`)),
        };
      },
    };
  }
}
