// A sealed cluster with real sshd: hosts head, node1 ... nodeN. See ./testnet.

import { execFileSync, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { needs } from './needs.js';
import { eventually, MPIRUN, ROOT, run, start } from './run.js';

const TESTNET = `${ROOT}/test/support/testnet`;

export class Cluster {
  name = randomBytes(4).toString('hex');

  constructor(size) {
    this.nodes = Array.from({ length: size }, (_, index) => `node${index + 1}`);
  }

  testnet(verb, ...args) {
    return execFileSync(TESTNET, [verb, this.name, ...args], { encoding: 'utf8' }).trim();
  }

  up() {
    this.testnet('up', String(this.nodes.length));
    /** Root's home on every host. Its parent holds sshd_config, etc_hosts and etc_passwd. */
    this.home = this.testnet('home');
  }

  down() {
    this.testnet('down');
  }

  /** The command line that runs `argv` on `host`, in a clean environment plus `env`. */
  on(host, argv, env = {}) {
    return [TESTNET, 'on', this.name, host, ...Object.entries(env).map((entry) => entry.join('=')), ...argv];
  }

  start(host, argv, { env, ...options } = {}) {
    return start(this.on(host, argv, env), { cwd: this.home, ...options });
  }

  run(host, argv, { env, ...options } = {}) {
    return run(this.on(host, argv, env), { cwd: this.home, ...options });
  }

  mpirun(args, options) {
    return this.run('head', [MPIRUN, ...args], options);
  }

  /** The pid by which this machine knows a process of `host`. */
  outerPid(host, pid) {
    const inside = execFileSync(TESTNET, ['on', this.name, host, 'readlink', `/proc/${pid}/ns/pid`], {
      encoding: 'utf8',
    });
    const rows = execFileSync('ps', ['-eo', 'pid=,pidns='], { encoding: 'utf8' }).trim().split('\n');
    const neighbours = rows
      .map((row) => row.trim().split(/\s+/))
      .filter(([, space]) => inside.includes(`[${space}]`));
    const status = (outer) => String(spawnSync('cat', [`/proc/${outer}/status`]).stdout);
    return neighbours
      .map(([outer]) => Number(outer))
      .find((outer) => new RegExp(`^NSpid:.*\\t${pid}$`, 'm').test(status(outer)));
  }

  /** Stray processes and files on all hosts, a line each; empty when all is clean. */
  leftovers() {
    return spawnSync(TESTNET, ['leftovers', this.name], { encoding: 'utf8' }).stdout;
  }

  /** For faults after which nobody is left to wait for the clean-up. */
  becomesClean(timeout) {
    return eventually(
      () => this.leftovers() === '',
      () => `a clean cluster:\n${this.leftovers()}`,
      timeout,
    );
  }
}

/** Call in a `describe`: a cluster that lives as long as that block. */
export function useCluster(size) {
  const cluster = new Cluster(size);
  needs('cluster');
  before(() => cluster.up());
  after(() => cluster.down());
  return cluster;
}
