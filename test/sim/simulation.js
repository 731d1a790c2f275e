// The real HNP and daemons, by the thousand in one process, on simulated hosts.

import { readParams } from '../../src/core/params/param.ts';
import { PLM_PARAMS } from '../../src/core/params/plm.ts';
import { RUNTIME_PARAMS } from '../../src/core/params/runtime.ts';
import { Hnp } from '../../src/hnp/hnp.ts';
import { Daemon } from '../../src/orted/daemon.ts';
import { SimClient } from './client.js';
import { ClusterChecks } from './cluster-checks.js';
import { hostServices, pmiServer } from './host.js';
import { connect } from './network.js';
import { createRandom, Process, Time } from './time.js';

const params = readParams({ ...RUNTIME_PARAMS, ...PLM_PARAMS }, () => undefined);

export class Simulation {
  time = new Time();
  params = params;
  /** The latest daemon process of each host name, and every one that there has been. */
  hosts = new Map();
  allHosts = [];
  clients = [];
  /** By name: when a host can be logged in to again. */
  unreachableUntil = new Map();
  #randomCalls = 0;

  /**
   * The plan gives `names`, `slots`, `cores`, `radix`, `costs`, `rough`, `isDvm`, `ignoresSignals(rank)`,
   * `refuses(from, to)`, `readerMs(bytes)` and `jobs`, which client.js describes.
   */
  constructor(plan, random = createRandom(1)) {
    Object.assign(this, plan, { random });
    this.checks = new ClusterChecks(this);
    this.topology = Array.from({ length: plan.cores }, (_, cpu) => ({
      cpus: [cpu],
      package: 0,
      numa: 0,
      l3cache: 0,
    }));
    this.head = this.#addHost('head');
    this.hnp = new Hnp(
      {
        ...this.#dependenciesOf(this.head),
        randomHex: (bytes) => `${++this.#randomCalls}`.padStart(2 * bytes, '0'),
      },
      {
        hosts: [...plan.names, ...(plan.spares ?? [])].map((name) => ({ name })),
        radix: plan.radix,
        settings: { family: 1, levels: {}, plm: params, deadAfterMs: params.routed_dead_after * 1000 },
        persistent: plan.isDvm ? this.#dvmEvents() : undefined,
      },
    );
    this.#watch(this.head, this.hnp.daemon);
    if (!plan.isDvm) this.#submit(0);
  }

  /** As a signal or a key would reach the first job's mpirun. */
  command(command) {
    this.clients[0]?.command(command);
  }

  /** The process is gone: its connections close, and its shepherds clean up. */
  end(host, abruptly = false) {
    if (!host.process.alive) return;
    host.process.alive = false;
    for (const end of host.ends) end.close(abruptly);
    this.time.at(this.time.now + 1, () => host.shepherds.forEach((shepherd) => shepherd.sweep()));
  }

  clientFinished() {
    if (this.clients.filter(({ outcome }) => outcome).length === this.jobs.length) this.#halt();
  }

  #halt() {
    this.isOver = true;
    this.head.process.soon(() => this.hnp.halt(() => this.end(this.head)));
  }

  #submit(index) {
    this.clients[index] = new SimClient(this, index);
  }

  #dvmEvents() {
    const { process } = this.head;
    return {
      ready: () => this.jobs.forEach(({ delay }, index) => process.after(delay, () => this.#submit(index))),
      hostFailed: () => this.hnp.daemons.isReady || this.#halt(),
      hostReturned() {},
      hostsAdded() {},
      notice() {},
    };
  }

  #addHost(name) {
    const host = { name, process: new Process(this.time), ends: [], shepherds: [], liveRanks: 0 };
    this.hosts.set(name, host);
    this.allHosts.push(host);
    return host;
  }

  #watch(host, daemon) {
    const { events } = daemon.router;
    const { deliver } = events;
    host.daemon = daemon;
    events.deliver = (message, child) => {
      this.checks.receiving(host, message);
      deliver(message, child);
    };
  }

  #launch(from, { name }, events) {
    return from.process.after(this.costs.loginMs(), () => {
      if (this.refuses(from.name, name)) return events.failed({ reason: 'refused' });
      if (this.unreachableUntil.get(name) > this.time.now)
        return events.failed({ reason: 'no route', isUnreachable: true });
      const host = this.#addHost(name);
      host.link = connect(this, from.process, host.process);
      from.ends.push(host.link.parentEnd);
      host.ends.push(host.link.childEnd);
      this.#watch(host, new Daemon(this.#dependenciesOf(host), { exit: () => this.end(host) }));
      host.daemon.serveParent(host.link.child);
      events.started(host.link.parent);
    });
  }

  #dependenciesOf(host) {
    return {
      clock: host.process,
      host: hostServices(this, host),
      createLauncher: () => ({ launch: (address, events) => this.#launch(host, address, events) }),
      createPmiServer: (runtime) => pmiServer(host, runtime),
      describeStartUp: () => 'simulated',
      cleanHost: () => Promise.reject(new Error('orte-clean is not simulated')),
    };
  }
}
