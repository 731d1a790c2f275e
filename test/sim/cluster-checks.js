// What must hold for the hosts and daemons at every step of a simulation, and at its end.

import assert from 'node:assert/strict';
import { valuesOf } from '../../src/core/ranges.ts';

export class ClusterChecks {
  struck = false;
  /** A job has ended without a host's confirmation, so its ranks may still be there. */
  #gaveUp = false;
  #jobIds = new Map();

  constructor(sim) {
    this.sim = sim;
  }

  receiving(host, message) {
    const { type, job, failure } = message;
    this.sim.onMessage?.(host, message);
    // The daemon takes an exception for a bug in one job, and carries on.
    assert(failure?.kind !== 'internal' || this.sim.hasPlantedBug, failure?.stack);
    host.heard ??= new Set();
    const heard = (earlier) => host.heard.has(`${earlier} ${job}`);
    if (type === 'add_local_procs') {
      assert(host.heard.has('nidmap undefined'), `add_local_procs came before the nidmap to ${host.name}`);
      assert(!heard('end_job'), `add_local_procs came after end_job to ${host.name}`);
      this.#jobIds.set(message.settings.marker, job);
    }
    if (type === 'procs_lost')
      for (const proc of valuesOf(message.procs)) this.#checksOfJob(job)?.lost.add(proc);
    if (type === 'end_job') assert(!heard(type), `${type} came twice to ${host.name}`);
    if (['nidmap', 'stop_job', 'end_job', 'halt'].includes(type)) host.heard.add(`${type} ${job}`);
    if (type === 'nidmap' && message.version === 1 && host === this.sim.head) this.#checkTree();
  }

  #checksOfJob(id) {
    const client = this.sim.clients.find((each) => each?.job.life.id === id);
    return client?.checksOf(client.attempt);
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

  starting(proc, host, shepherd, attempt) {
    for (let earlier = 0; earlier < attempt; earlier++) {
      // Nothing can fence a host whose daemon is stopped while it is cut off.
      const running = [...shepherd.client.checksOf(earlier).live].filter((rank) => !rank.host.wasStopped);
      assert.equal(running.length, 0, `attempt ${attempt} began while attempt ${earlier} still ran`);
    }
    const wasStopped = host.heard.has(`stop_job ${this.#jobIds.get(shepherd.marker)}`);
    assert(!shepherd.wasSignalled && !wasStopped, `rank ${proc} started after a kill`);
    assert(host.liveRanks < this.sim.slots || this.#gaveUp, `${host.name} has more ranks than slots`);
  }

  faultStruck() {
    this.struck = true;
  }

  finished(client) {
    const { status, report } = client.outcome;
    const { children = 0, minRanks = client.plan.size } = client.plan;
    const checks = client.checksOf(client.attempt);
    const { size } = checks;
    const unclean = client.job.life.attempt?.unclean ?? new Map();
    if (status === 70) return assert(this.sim.hasPlantedBug, report);
    if (status === 0) {
      // A spawn may be refused, and then its caller goes on alone.
      const count = checks.started.size > size && !checks.spawnFailed ? size + children : size;
      const survivors = [...Array(count).keys()].filter((proc) => !checks.lost.has(proc));
      assert(size >= minRanks, 'the job ran with too few ranks');
      assert(survivors.length > 0, 'exit 0, though no rank survived');
      assert(
        survivors.every((proc) => checks.succeeded.has(proc)),
        'exit 0, though not every rank exited 0',
      );
    }
    for (const { name, shepherds, daemon } of this.sim.allHosts) {
      const isClean = shepherds.every((shepherd) => shepherd.client !== client || shepherd.isClean);
      const isNamed = unclean.has(daemon.router.vpid) || client.unconfirmed.has(daemon.router.vpid);
      assert(isClean || isNamed, `${name} was called clean, and is not`);
    }
    if (unclean.size + client.unconfirmed.size === 0) checks.allOutputDelivered();
    else this.#gaveUp = true;
  }

  /** Once nothing more can happen. */
  settled() {
    assert(this.sim.isOver || !this.sim.head.process.alive, 'mpirun hung');
    for (const { name, process, shepherds } of this.sim.allHosts) {
      assert(!process.alive, `the daemon on ${name} remains`);
      assert(
        shepherds.every(({ isClean }) => isClean),
        `processes or files remain on ${name}`,
      );
    }
  }
}
