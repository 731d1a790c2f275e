// Makes a cluster, a job and one fault from a seed, runs them, and checks the verdict.

import assert from 'node:assert/strict';
import { contains, span, toRanges } from '../../src/core/ranges.ts';
import { Simulation } from './simulation.js';
import { createRandom } from './time.js';

/** Simulated; far past every deadline and stall. */
const TIME_LIMIT_MS = 3_600_000;
/** From the last fault or delay to the verdict: a lost host, the grace period, and the wait for confirmations. */
const VERDICT_MS = 60_000;

function makeScripts(random, size) {
  const heavy = size <= 3 && random.chance(0.3);
  const scripts = Array.from({ length: size }, () => [['initialized']]);
  const everyone = span(0, size);
  const phases = 1 + random.below(4);
  for (let phase = 0; phase < phases; phase++) {
    const some = toRanges(
      [random.below(size), ...scripts.keys()].filter((_, index) => index === 0 || random.chance(0.5)),
    );
    const members = phase === phases - 1 || random.chance(0.6) ? everyone : some;
    const gather = { collective: { name: 'barrier', members }, tag: phase, every: 1 + random.below(3) };
    for (const [rank, script] of scripts.entries()) {
      for (let writes = heavy ? 25 : random.below(3); writes > 0; writes--) {
        script.push(['write', random.pick(['stdout', 'stderr']), heavy ? 65536 : 1 + random.below(200)]);
      }
      if (random.chance(0.3)) script.push(['sleep', random.pick([1, 20, 700])]);
      if (random.chance(0.2)) script.push(['fetch', random.below(size)]);
      if (contains(members, rank)) script.push(['gather', gather]);
    }
  }
  for (const script of scripts) script.push(['finalized'], ['write', 'stdout', 30]);
  return scripts;
}

const rankFault = (step, kind, status) => (plan, random) => {
  const rank = random.below(plan.scripts.length);
  const script = plan.scripts[rank];
  script.splice(1 + random.below(script.length - 2), Infinity, ['write', 'stderr', 40], step);
  return { expected: { kind, proc: rank }, status };
};

const anyDaemon = (sim) =>
  sim.random.pick([...sim.hosts.values()].filter((host) => host.link && host.process.alive));

function loseHost(harm) {
  return () => ({
    mayMiss: true,
    strike(sim) {
      const host = anyDaemon(sim);
      if (!host) return;
      harm(sim, host);
      this.host = host.name;
    },
    check(sim, cause) {
      assert(['lost', 'launch'].includes(cause.kind), `the cause was ${cause.kind}, not a lost host`);
      assert.equal(sim.hnp.daemons.get(cause.vpid).name, this.host, 'the wrong host was blamed');
    },
  });
}

/** Each may change the plan, and returns what to do at a random step and what must come of it. */
const FAULTS = {
  none: () => ({}),
  'a rank exits 3': rankFault(['exit', 3], 'exit', 3),
  'a rank crashes': rankFault(['die', 11], 'signal', 139),
  'a rank aborts': rankFault(['abort', 42], 'abort', 42),
  'a rank does not finalize': rankFault(['exit', 0], 'unfinalized', 1),
  'a rank never initializes'(plan, random) {
    if (plan.scripts.length === 1) return {};
    const rank = random.below(plan.scripts.length);
    plan.scripts[rank] = [
      ['sleep', random.pick([0, 2000])],
      ['exit', 0],
    ];
    return { expected: { kind: 'deserted', proc: rank }, status: 1 };
  },
  'Ctrl-C': (_, random) => ({
    mayMiss: true,
    expected: { kind: 'interrupted' },
    status: 130,
    strike(sim) {
      sim.command({ type: 'interrupt', cause: { kind: 'interrupted', signal: 'SIGINT' } });
      if (random.chance(0.3))
        sim.time.at(sim.time.now + random.below(20), () => sim.command({ type: 'kill' }));
    },
  }),
  'a host refuses everyone'(plan, random) {
    const name = random.pick(plan.names.filter((other) => other !== 'head'));
    plan.refuses = (_, to) => to === name;
    return name
      ? {
          status: 255,
          check: (sim) => assert.match(sim.outcome.report, new RegExp(`daemon on ${name}: refused`)),
        }
      : {};
  },
  'only mpirun has keys'(plan) {
    plan.refuses = (from) => from !== 'head';
    return {};
  },
  'a daemon is killed': loseHost((sim, host) => sim.end(host, true)),
  'a cable is pulled': loseHost((_, { link }) => (link.up.silentUntil = link.down.silentUntil = Infinity)),
  'a link falls silent one way': loseHost(
    (sim, { link }) => (sim.random.pick([link.up, link.down]).silentUntil = Infinity),
  ),
  'mpirun is killed': () => ({ noVerdict: true, strike: (sim) => sim.end(sim.head, true) }),
  'the network stalls': () => ({
    strike(sim) {
      const link = anyDaemon(sim)?.link;
      if (link) link.up.silentUntil = link.down.silentUntil = sim.time.now + sim.random.below(20_000);
    },
  }),
  'a process is stopped for minutes': () => ({
    delay: 600_000,
    strike(sim) {
      // A daemon that never checks in is a failed launch, however alive.
      const checkedIn = sim.hnp.daemons.up().map(({ name }) => sim.hosts.get(name));
      sim.random.pick(checkedIn)?.process.stopFor(sim.random.below(600_000));
    },
  }),
};

function makePlan(random) {
  const count = random.pick([1, 1, 2, 3, 5, 8, 13, 21]);
  const names = Array.from({ length: count }, (_, index) => `n${index + 1}`);
  if (random.chance(0.3)) names[random.below(count)] = 'head';
  const perHost = count < 3 ? random.pick([1, 2, 70]) : 1 + random.below(3);
  const [linkMs, readerMs, stubborn] = [
    random.pick([0.1, 5]),
    random.pick([0, 0, 0.001]),
    random.pick([0, 0, 3]),
  ];
  const plan = {
    ...{
      names,
      perHost,
      cores: 2,
      radix: random.pick([1, 2, 3, 64]),
      byNode: random.chance(0.3),
      rough: true,
    },
    costs: {
      linkMs: () => random.next() * linkMs,
      localMs: () => random.next() * 0.5,
      loginMs: () => (random.chance(0.05) ? 3000 : random.next() * 30),
      bytesPerMs: 100_000,
    },
    scripts: makeScripts(random, count * perHost),
    scriptOf: (rank) => plan.scripts[rank],
    ignoresSignals: (rank) => rank % stubborn === 0,
    refuses: () => false,
    readerMs: (bytes) => bytes * readerMs,
  };
  return plan;
}

function play(seed, strikeAt) {
  const random = createRandom(seed);
  const name = random.pick(Object.keys(FAULTS));
  const plan = makePlan(random);
  const fault = FAULTS[name](plan, random);
  const sim = new Simulation(plan, random);
  try {
    for (; sim.time.step(); assert(sim.time.now < TIME_LIMIT_MS, 'something runs for ever')) {
      if (sim.outcome) sim.stepsToVerdict ??= sim.time.steps;
      if (sim.time.steps !== strikeAt) continue;
      sim.checks.faultStruck();
      sim.struckAt = sim.time.now;
      fault.strike(sim);
    }
    sim.checks.settled();
    judge(sim, strikeAt || !fault.strike ? fault : {});
  } catch (error) {
    const scene = `seed ${seed} (${name}; ${plan.names.length} hosts x ${plan.perHost}, radix ${plan.radix})`;
    throw new Error(`${scene}: ${error.message}\n${sim.outcome?.report ?? ''}`, { cause: error });
  }
  return { name, sim, fault };
}

function judge(sim, fault) {
  const { outcome, job } = sim;
  if (fault.noVerdict || (fault.mayMiss && outcome.status === 0)) return;
  const idle = outcome.time - Math.max(sim.struckAt ?? 0, sim.readerDone ?? 0) - (fault.delay ?? 0);
  assert(idle < VERDICT_MS, `the verdict took ${Math.round(idle)} ms`);
  assert.equal(outcome.status, fault.status ?? (fault.check ? 255 : 0), outcome.report);
  if (outcome.status !== 255)
    assert.equal(job?.unclean.size ?? 0, 0, 'a host that was in reach did not confirm');
  for (const [field, value] of Object.entries((job && fault.expected) ?? {}))
    assert.equal(job.cause[field], value, outcome.report);
  if (fault.check && (job || !fault.strike)) fault.check(sim, job?.cause);
}

/** Runs a seed and returns its fault's name and verdict. A timed fault strikes at any step of the undisturbed run. */
export function runSeed(seed) {
  let result = play(seed);
  if (result.fault.strike) result = play(seed, 1 + createRandom(~seed).below(result.sim.stepsToVerdict));
  return { fault: result.name, steps: result.sim.time.steps, ...result.sim.outcome };
}
