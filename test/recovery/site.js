// A cluster of four hosts on which the same tests run over ssh and under Slurm.

import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { startSlurm } from '../plm/slurm.js';
import { useCluster } from '../support/cluster.js';
import { signalOn, startJob } from '../support/job.js';
import { needs } from '../support/needs.js';
import { eventually, ROOT } from '../support/run.js';

/** A pulled cable shows in seconds. */
export const IMPATIENT = ['--mca', 'routed_dead_after', '1.5', '--mca', 'plm_launch_timeout', '4'];

/** Holds an allocation for as long as the cluster lives, and returns its variables. */
async function allocate(cluster) {
  writeFileSync(`${cluster.home}/.ssh/authorized_keys`, '');
  const env = await startSlurm(cluster);
  const script = 'env | grep ^SLURM_ >allocation.new; mv allocation.new allocation; exec tail -f /dev/null';
  cluster.start('head', ['salloc', '--quiet', '--no-kill', '-N4', '--exclusive', 'sh', '-c', script], {
    env,
    timeout: 900_000,
  });
  await eventually(() => existsSync(`${cluster.home}/allocation`), 'the allocation');
  const lines = readFileSync(`${cluster.home}/allocation`, 'utf8').trim().split('\n');
  return Object.fromEntries(lines.map((line) => line.split(/=(.*)/, 2)));
}

/** Call in a `describe`. `launcher` is `ssh` or `Slurm`. */
export function useSite(launcher) {
  if (launcher === 'Slurm') needs('slurm');
  const cluster = useCluster(4);
  const cutHosts = new Set();
  const strays = () =>
    cluster
      .leftovers()
      .replace(/^\w+: process \d+ (\/usr\/sbin\/)?(munged|slurm(ctl)?d|salloc|tail)\b.*\n/gm, '');
  const site = {
    cluster,
    env: {},
    start: (args, options) => startJob(cluster, args, { ...options, env: { ...site.env, ...options?.env } }),
    mpirun: (args, options) => site.start(args, options).done,
    dvm: (...args) => cluster.run('head', [`${ROOT}/bin/orte-dvm`, ...args], { env: site.env }),
    write: (name, text = '') => writeFileSync(`${cluster.home}/${name}`, text),
    read: (name) => readFileSync(`${cluster.home}/${name}`, 'utf8'),
    cut(host) {
      cutHosts.add(host);
      cluster.testnet('cut', host);
    },
    heal(host) {
      cutHosts.delete(host);
      cluster.testnet('heal', host);
    },
    /** Signals the daemon above a rank that `ranksUp` gave. */
    async signalDaemon({ host, shepherd }, signal = 'KILL') {
      const script = 'front=$(ps -o ppid= -p $(ps -o ppid= -p $0)); pgrep -P $front -x orted';
      const { lines } = await cluster.run(host, ['sh', '-c', script, `${shepherd}`]);
      const names = await Promise.all(
        lines.map((pid) => cluster.run(host, ['readlink', `/proc/${pid}/exe`])),
      );
      await signalOn(cluster, host, signal, lines[names.findIndex(({ stdout }) => /node\n/.test(stdout))]);
    },
  };

  before(async function () {
    this.timeout(120_000);
    if (launcher === 'Slurm') site.env = await allocate(cluster);
  });
  afterEach(async () => {
    for (const host of cutHosts) site.heal(host);
    await site.dvm('stop');
    rmSync(`${cluster.home}/go`, { force: true });
    await eventually(
      () => strays() === '',
      () => `a clean cluster:\n${strays()}`,
      60_000,
    );
  });
  return site;
}
