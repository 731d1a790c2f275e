// Makes a cluster and its jobs from a seed.

import { obtain } from '../../src/core/keyed.ts';
import { contains, span, toRanges, union } from '../../src/core/ranges.ts';
import { createRandom } from './time.js';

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

/** Rank 0 starts children, and meets them. */
function addSpawn(job, random) {
  job.children = 1 + random.below(3);
  const members = union(span(0, 1), span(job.size, job.children));
  const meet = ['gather', { collective: { name: 'connect', members }, tag: 'spawn', every: 1 }];
  job.scripts[0].splice(1, 0, ['spawn', job.children], meet);
  for (let child = 0; child < job.children; child++)
    job.scripts.push([['initialized'], meet, ['write', 'stdout', 50], ['finalized']]);
}

function addStdin(job, random) {
  job.stdin = job.size <= 4 && random.chance(0.5) ? 'all' : random.below(job.size);
  // The largest is more than a window.
  job.input = Buffer.alloc(random.pick([0, 100, 100, 600_000]), 'input of any length ');
  for (const [rank, script] of job.scripts.slice(0, job.size).entries())
    if (job.stdin === 'all' || job.stdin === rank) script.splice(1, 0, ['read stdin']);
}

function makeJob(random, size, features) {
  const smaller = new Map();
  const job = {
    size,
    byNode: features.spawns || random.chance(0.3),
    scripts: makeScripts(random, size),
    /** By rank: what replaces its script in the first attempt. */
    faultyScripts: new Map(),
    scriptOf(proc, attempt, ranks) {
      if (attempt === 0 && job.faultyScripts.has(proc)) return job.faultyScripts.get(proc);
      return (
        ranks === size ? job.scripts : obtain(smaller, ranks, () => makeScripts(createRandom(ranks), ranks))
      )[proc];
    },
    survivesLosses: features.ulfm,
    maxRestarts: features.restarts ? 1 + random.below(2) : 0,
    torchEnv: random.chance(0.15),
    delay: random.pick([0, 0, 5, 500]),
  };
  if (features.spawns) addSpawn(job, random);
  if (features.stdin) addStdin(job, random);
  if (features.ulfm) for (const script of job.scripts) script.splice(1, 0, ['listening']);
  if (features.restarts && !features.spawns && !features.stdin && random.chance(0.4))
    job.minRanks = 1 + random.below(size);
  // The most is more than a window.
  if (features.preload) job.pieces = random.pick([1, 2, 2, 20]);
  return job;
}

export function makePlan(random) {
  const features = {
    dvm: random.chance(0.3),
    restarts: random.chance(0.35),
    spawns: random.chance(0.2),
    stdin: random.chance(0.2),
    preload: random.chance(0.1),
    spares: random.chance(0.3),
    ulfm: random.chance(0.2),
  };
  const count = random.pick(features.dvm ? [1, 2, 3, 5] : [1, 1, 2, 3, 5, 8, 13, 21]);
  const names = Array.from({ length: count }, (_, index) => `n${index + 1}`);
  if (random.chance(0.3)) names[random.below(count)] = 'head';
  const perHost = count < 3 && !features.dvm ? random.pick([1, 2, 70]) : 1 + random.below(3);
  const linkMs = random.pick([0.1, 5]);
  const readerMs = random.pick([0, 0, 0.001]);
  const stubborn = random.pick([0, 0, 3]);
  const sizes = features.dvm
    ? Array.from({ length: 2 + random.below(3) }, () => 1 + random.below(count * perHost))
    : [count * perHost];
  return {
    features,
    names,
    spares: features.spares ? ['spare1', 'spare2'].slice(random.below(2)) : undefined,
    slots: perHost + (features.spawns ? 2 : 0),
    cores: 2,
    radix: random.pick([1, 2, 3, 64]),
    rough: true,
    isDvm: features.dvm,
    costs: {
      linkMs: () => random.next() * linkMs,
      localMs: () => random.next() * 0.5,
      loginMs: () => (random.chance(0.05) ? 3000 : random.next() * 30),
      bytesPerMs: 100_000,
    },
    jobs: sizes.map((size) => makeJob(random, size, features)),
    ignoresSignals: (rank) => rank % stubborn === 0,
    refuses: () => false,
    readerMs: (bytes) => bytes * readerMs,
  };
}
