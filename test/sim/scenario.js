// Runs a seed: a cluster, its jobs and up to two faults. Then it checks what each job came to.

import assert from 'node:assert/strict';
import { SCRIPTED_FAULTS, TIMED_FAULTS } from './faults.js';
import { makePlan } from './plans.js';
import { Simulation } from './simulation.js';
import { createRandom } from './time.js';

/** Simulated; far past every deadline and stall. */
const TIME_LIMIT_MS = 3_600_000;
/** From the last fault or delay to a job's outcome: a lost host, the grace period, and the wait for confirmations. */
const OUTCOME_MS = 60_000;
/** What a restart may add for each level of the tree: the wait for a host that is cut off to be fenced. */
const FENCE_MS = 70_000;

export const FAULTS = { ...SCRIPTED_FAULTS, ...TIMED_FAULTS };

function chooseFaults(random, plan) {
  // A restart needs a rank's fault, and is most at risk from a second one.
  const first = random.pick(
    Object.keys(plan.features.restarts && random.chance(0.5) ? SCRIPTED_FAULTS : FAULTS),
  );
  const second = random.chance(0.4) ? [random.pick(Object.keys(TIMED_FAULTS))] : [];
  return [first, ...second].map((name) => ({ name, ...FAULTS[name](plan, random) }));
}

function setUp(seed) {
  const random = createRandom(seed);
  const plan = makePlan(random);
  const faults = chooseFaults(random, plan);
  const features = Object.keys(plan.features).filter((name) => plan.features[name]);
  return { random, plan, faults, features, names: faults.map(({ name }) => name) };
}

/** The names of a seed's faults and features, without running it. */
export function contentsOf(seed) {
  const { names, features } = setUp(seed);
  return [...names, ...features];
}

/** `moments` are the steps at which the timed faults strike. Without them, none does. */
function play(seed, moments) {
  const { random, plan, faults, features, names } = setUp(seed);
  const sim = new Simulation(plan, random);
  try {
    while (sim.time.step()) {
      assert(sim.time.now < TIME_LIMIT_MS, 'something runs for ever');
      if (sim.isOver) sim.stepsToEnd ??= sim.time.steps;
      for (const [index, fault] of faults.entries()) {
        if (!fault.strike || sim.time.steps !== moments?.[index]) continue;
        sim.checks.faultStruck();
        sim.struckAt = sim.time.now;
        fault.strike(sim);
      }
    }
    sim.checks.settled();
    const active = faults.filter((fault) => moments || !fault.strike);
    for (const client of sim.clients) if (client?.outcome) judge(sim, client, active);
  } catch (error) {
    const cluster = `${plan.names.length} hosts x ${plan.slots}, radix ${plan.radix}`;
    const reports = sim.clients.map(({ outcome }) => outcome?.report ?? '').join('');
    const scene = [...names, ...features, cluster].join('; ');
    throw new Error(`seed ${seed} (${scene}): ${error.message}\n${reports}`, { cause: error });
  }
  return { sim, faults, names, features };
}

/** Whether this fault can be why the job ended as it did. */
function explains(fault, sim, client) {
  const { cause } = client.job.life.findings;
  // A DVM refuses a job for which too few hosts are left.
  if (cause.kind === 'refused') return sim.isDvm && (fault.losesHost || fault.takesSlots);
  if (cause.kind === 'no-room') return fault.losesHost || fault.takesSlots;
  if (fault.status !== client.outcome.status) return false;
  if (fault.losesHost)
    return (cause.hosts ?? [cause]).some(({ vpid }) => sim.hnp.daemons.get(vpid).name === fault.victim?.name);
  return client.index === 0 && Object.entries(fault.cause).every(([field, value]) => cause[field] === value);
}

function judge(sim, client, faults) {
  const { status, time } = client.outcome;
  const { attempt, findings } = client.job.life;
  const delays = faults.reduce((sum, { delay = 0 }) => sum + delay, 0);
  const lastHeldUp = Math.max(sim.struckAt ?? 0, ...sim.clients.flatMap(({ readerDone }) => readerDone));
  const idle = time - lastHeldUp - delays;
  const fences = client.plan.maxRestarts > 0 ? FENCE_MS * (sim.radix === 64 ? 1 : sim.allHosts.length) : 0;
  assert(
    idle < (OUTCOME_MS + fences) * Math.max(faults.length, 1),
    `the outcome took ${Math.round(idle)} ms`,
  );

  if (status !== 0)
    assert(
      faults.some((fault) => explains(fault, sim, client)),
      `no fault explains the status ${status}`,
    );
  const certain = client.index === 0 ? faults.find((fault) => fault.status && !fault.strike) : undefined;
  const isRestarted = certain?.isRestartable && client.plan.maxRestarts > 0;
  const isSurvived =
    client.plan.survivesLosses && faults.some((fault) => fault.isSurvivable || fault.losesHost);
  if (certain && findings.restarts === 0 && !isRestarted && !isSurvived)
    assert.notEqual(status, 0, 'a fault went unnoticed');
  if (isRestarted && faults.length === 1) assert.equal(status, 0, 'the job was not restarted');
  const losses = faults.filter(({ losesHost }) => losesHost);
  assert(
    findings.restarts <= Number(Boolean(isRestarted)) + losses.length,
    'the job was restarted without a reason',
  );
  const hasRoom = !sim.isDvm && sim.spares && client.plan.maxRestarts > 0 && sim.radix === 64;
  const isMidJob = attempt && !findings.isFinal;
  if (hasRoom && isMidJob && losses.length === 1 && faults.length === 1)
    assert.equal(status, 0, 'a spare was not used');

  const hindersConfirmation = (fault) => fault.losesHost || (fault.mayLeaveUnconfirmed && status !== 0);
  if (!faults.some(hindersConfirmation))
    assert.equal(attempt?.unclean.size ?? 0, 0, 'a host that was in reach did not confirm');
}

/** Runs a seed, and says what was in it and what came of it. A timed fault strikes at any step of the undisturbed run. */
export function runSeed(seed) {
  let result = play(seed);
  if (result.faults.some(({ strike }) => strike)) {
    const random = createRandom(~seed);
    const steps = result.sim.stepsToEnd;
    result = play(
      seed,
      result.faults.map(() => 1 + random.below(steps)),
    );
  }
  const { sim, names, features } = result;
  return {
    faults: names,
    features,
    steps: sim.time.steps,
    outcomes: sim.clients.map(({ outcome }) => outcome),
  };
}
