// One round of chaos: a seed chooses a kind of job, two faults and their moments. All processes are real.

import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { createRandom } from '../sim/time.js';
import { hostList, startJob } from '../support/job.js';
import { ROOT } from '../support/run.js';

export const HOSTS = 3;
const RANKS = 4;
/** A little longer than an undisturbed job. */
const WINDOW_MS = 1800;
const VERDICT_MS = 45_000;
const RANK = `${ROOT}/test/chaos/rank.bash`;
const ORTE_DVM = `${ROOT}/bin/orte-dvm`;

const KINDS = {
  plain: { args: [RANK], procs: RANKS },
  restart: { args: ['--max-restarts', '2', RANK], procs: RANKS },
  spawn: { args: [RANK, 'spawn'], procs: RANKS + 2 },
  dvm: { args: ['--dvm', RANK], procs: RANKS },
};

/** Each sends its `signals`, half a second apart, and may explain these `statuses`. */
const FAULTS = {
  'a rank is killed': { victim: 'rank', signals: ['KILL'], statuses: [137] },
  'a rank crashes': { victim: 'rank', signals: ['SEGV'], statuses: [139] },
  'a rank is paused': { victim: 'rank', signals: ['STOP', 'CONT'], statuses: [] },
  'a shepherd is killed': { victim: 'shepherd', signals: ['KILL'], statuses: [1, 137, 255] },
  'a daemon is killed': { victim: 'daemon', signals: ['KILL'], statuses: [255] },
  'Ctrl-C': { victim: 'mpirun', signals: ['INT'], statuses: [130] },
  'Ctrl-Z and fg': { victim: 'mpirun', signals: ['TSTP', 'CONT'], statuses: [] },
  'mpirun is terminated': { victim: 'mpirun', signals: ['TERM'], statuses: [143] },
  'mpirun is killed': { victim: 'mpirun', signals: ['KILL'], statuses: [137] },
};

/** Ranks say whose children they are. Before any has, there is no victim but mpirun. */
async function findVictim(job, role, choice) {
  if (role === 'mpirun') return { host: 'head', pid: await job.pid() };
  const ranks = [...job.stdout.matchAll(/^up (?<host>\S+) (?<rank>\d+) (?<shepherd>\d+) (?<daemon>\d+)$/gm)];
  const found = ranks.slice(-RANKS).at(choice % Math.min(ranks.length, RANKS))?.groups;
  return found && { host: found.host, pid: found[role] };
}

/** Returns the fault if it found its victim. */
async function strike(cluster, job, { name, delay, choice }) {
  const fault = FAULTS[name];
  await sleep(delay);
  const victim = await findVictim(job, fault.victim, choice);
  if (!victim) return undefined;
  const script = fault.signals.map((signal) => `kill -${signal} ${victim.pid}`).join('; sleep 0.5; ');
  await cluster.run(victim.host, ['sh', '-c', script]);
  return fault;
}

function judge({ status, signal, stdout, stderr }, kind, struck) {
  assert.equal(signal, null, 'mpirun hangs');
  assert.doesNotMatch(stderr, /internal error/);
  const explained = [0, ...struck.flatMap((fault) => fault.statuses)];
  assert(explained.includes(status), `no fault explains the status ${status}`);
  if (status !== 0) return;
  const done = stdout.match(/^done \d+$/gm) ?? [];
  const ofLastAttempt = done.filter((line) => line === done.at(-1));
  assert.equal(ofLastAttempt.length, kind.procs, 'the status is 0, but not every rank finished');
}

async function checkDvmWorks(cluster, struck) {
  const { status, stderr } = await cluster.mpirun(['--dvm', '--timeout', '30', '-np', '1', 'true']);
  // The DVM may give the job to a host before it hears that the host is lost.
  const lostHost = struck.some((fault) => fault.victim === 'daemon');
  assert(status === 0 || (lostHost && status === 255), `the next job on the DVM failed: ${stderr}`);
}

export async function playRound(cluster, seed) {
  const random = createRandom(seed);
  const kindName = Object.keys(KINDS)[seed % Object.keys(KINDS).length];
  const plans = Array.from({ length: 2 }, () => ({
    name: random.pick(Object.keys(FAULTS)),
    delay: random.below(WINDOW_MS),
    choice: random.below(RANKS),
  }));
  const scene = `seed ${seed} (${kindName}; ${plans.map(({ name, delay }) => `${name} at ${delay} ms`).join(', ')})`;
  const hosts = hostList(cluster, HOSTS, 2);
  const dvm = (...args) => cluster.run('head', [ORTE_DVM, ...args]);

  if (kindName === 'dvm') assert.equal((await dvm('start', ...hosts)).status, 0);
  const options = [...hosts, '-np', `${RANKS}`, '--map-by', 'node', '--grace', '1'];
  const job = startJob(cluster, [...options, ...KINDS[kindName].args], { timeout: VERDICT_MS });
  const struck = (await Promise.all(plans.map((plan) => strike(cluster, job, plan)))).filter(Boolean);
  const result = await job.done;
  try {
    judge(result, KINDS[kindName], struck);
    if (kindName === 'dvm') {
      await checkDvmWorks(cluster, struck);
      await dvm('stop');
    }
    // With a daemon and its shepherd both killed, nobody on that host is left to clean up.
    if (['daemon', 'shepherd'].every((role) => struck.some((fault) => fault.victim === role)))
      await cluster.run('head', [`${ROOT}/bin/orte-clean`, '-H', cluster.nodes.join(',')]);
    await cluster.becomesClean();
  } catch (error) {
    throw new Error(`${scene}: ${error.message}\n${result.stderr}`, { cause: error });
  }
  return `${scene}: status ${result.status}`;
}
