// A job that a test starts on a cluster and then interferes with.

import { expect } from 'chai';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { eventually, MPIRUN, ROOT } from './run.js';

/** For a rank's bash script: `init`, `barrier`, `finalize` and `abort N` speak PMI-1, as MPICH does. */
export const PMI = `
  pmi() { echo "cmd=$*" >&$PMI_FD; read -r -u $PMI_FD reply; }
  init() { pmi init pmi_version=1 pmi_subversion=1; }
  barrier() { pmi barrier_in; }
  finalize() { pmi finalize; }
  abort() { pmi abort exitcode=$1; }
  rank=$OMPI_COMM_WORLD_RANK
`;

/** The program part of a command line that runs `script` as each rank. */
export const ranks = (script) => ['bash', '-c', `${PMI}\n${script}`];

/** Ranks that say `up RANK HOST PID SHEPHERD`, and stay. */
export const UP = 'echo up $rank $HOSTNAME $$ $PPID';
export const SLEEPERS = ranks(`${UP}; exec sleep 600`);

export function hostList(cluster, count, slots = 1) {
  return [
    '-H',
    cluster.nodes
      .slice(0, count)
      .map((node) => `${node}:${slots}`)
      .join(','),
  ];
}

/** `prelude` is shell text before the command, and `redirect` after it; the status is still mpirun's. */
export function startJob(cluster, args, { prelude = '', redirect = '', ...options } = {}) {
  const pidFile = `${cluster.home}/pid.${randomBytes(4).toString('hex')}`;
  const script = `${prelude}\nsh -c 'echo $$ >"$0"; exec "$@"' "$@" ${redirect}; exit \${PIPESTATUS[0]}`;
  const job = cluster.start('head', ['bash', '-c', script, 'bash', pidFile, MPIRUN, ...args], options);
  const readPid = () => Number(readFileSync(pidFile, { encoding: 'utf8', flag: 'a+' }));
  job.pid = () => eventually(readPid, "mpirun's pid");
  job.signal = async (name) => signalOn(cluster, 'head', name, await job.pid());
  /** The Node process behind it. */
  job.hnpPid = async () =>
    Number((await cluster.run('head', ['pgrep', '-P', `${await job.pid()}`, 'orte-hnp'])).stdout);
  /** Waits for `count` ranks to print UP, and returns them by rank. */
  job.ranksUp = async (count) => {
    await job.printed('^up ', count);
    const found = [...job.stdout.matchAll(/^up (\d+) (\S+) (\d+) (\d+)$/gm)];
    return found
      .map(([, rank, host, pid, shepherd]) => ({ rank: +rank, host, pid: +pid, shepherd: +shepherd }))
      .sort((a, b) => a.rank - b.rank);
  };
  return job;
}

export async function signalOn(cluster, host, name, ...pids) {
  const { status, stderr } = await cluster.run(host, ['kill', `-${name}`, '--', ...pids.map(String)]);
  expect(status, stderr).to.equal(0);
}

export async function ortePs(cluster, ...args) {
  const { stdout } = await cluster.run('head', [`${ROOT}/bin/orte-ps`, '--json', ...args]);
  return JSON.parse(stdout);
}

export async function daemonPid(cluster, host) {
  const [report] = await eventually(async () => {
    const reports = await ortePs(cluster);
    return reports.length > 0 && reports;
  }, 'orte-ps to see the job');
  return report.hosts.find(({ name }) => name === host).pid;
}

/** One field of /proc/PID/status. */
export async function statusField(cluster, host, pid, field) {
  const { stdout } = await cluster.run(host, ['cat', `/proc/${pid}/status`]);
  return new RegExp(`^${field}:\\s*(\\S+)`, 'm').exec(stdout)?.[1];
}

/** Call in a `describe`. Nothing may be left the moment a test ends, unless it has waited for that itself. */
export function checkCleanAfterEach(cluster) {
  afterEach(function () {
    const left = cluster.leftovers();
    if (!left) return;
    // The next test gets a cluster that this one has not spoiled.
    cluster.down();
    cluster.up();
    if (this.currentTest.state === 'passed') throw new Error(`left behind:\n${left}`);
  });
}
