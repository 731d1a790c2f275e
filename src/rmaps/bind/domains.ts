// Binding as Hydra and Intel MPI do it. They cut a host into domains, give the ranks one each in turn, and start
// again when none is left. All CPUs here are the kernel's numbers for hardware threads.

import { defined } from '../../core/assert.ts';
import { groupBy } from '../../core/keyed.ts';
import type { Topology } from '../../core/topology.ts';
import { UserError } from '../../core/user-error.ts';
import type { DeviceDomains, Domains, IntelDomains, Level, Objects } from '../request.ts';

type Cpus = readonly number[];

const cycle = <Item>(items: readonly Item[], index: number): Item => defined(items[index % items.length]);
const times = <Item>(count: number, make: (index: number) => Item): Item[] =>
  Array.from({ length: count }, (_, index) => make(index));
const slicesOf = (cpus: Cpus, size: number): Cpus[] =>
  times(Math.floor(cpus.length / size), (index) => cpus.slice(index * size, (index + 1) * size));

function objectsOf(topology: Topology, level: Level): Cpus[] {
  if (level === 'hwthread') return topology.flatMap(({ cpus }) => cpus.map((cpu) => [cpu]));
  const groups = groupBy(topology, (core) => (level === 'node' ? 0 : level === 'core' ? core : core[level]));
  return [...groups.values()].map((cores) => cores.flatMap(({ cpus }) => cpus));
}

/** Ranks go round the runs of mapped objects. Each time round, they take the next run of bound ones in theirs. */
function bindAsHydra(topology: Topology, ranks: number, bind: Objects, map: Objects): Cpus[] {
  const mapped = objectsOf(topology, map.level);
  const bound = objectsOf(topology, bind.level);
  if (map.count > mapped.length)
    throw new UserError(`it has ${mapped.length} of ${map.level}, and not ${map.count}`);
  let runs = 1;
  while ((runs * map.count) % mapped.length !== 0) runs++;
  const choices = times(runs, (run) => {
    const cpus = times(map.count, (at) => cycle(mapped, run * map.count + at)).flat();
    const first = bound.findIndex((object) => object.includes(defined(cpus[0])));
    const fromFirst = times(bound.length, (at) => cycle(bound, first + at));
    const inside = fromFirst.filter((object) => object.every((cpu) => cpus.includes(cpu)));
    return inside.length > bind.count ? inside : fromFirst.slice(0, bind.count);
  });
  return times(ranks, (rank) => {
    const round = Math.floor(rank / runs);
    return times(bind.count, (at) => cycle(cycle(choices, rank), round * bind.count + at)).flat();
  });
}

function cutAsIntel(topology: Topology, ranks: number, size: IntelDomains['size']): Cpus[] {
  if (typeof size === 'string' && size !== 'auto') return objectsOf(topology, size);
  const all = topology.flatMap(({ cpus }) => cpus);
  const cores = Math.floor(topology.length / ranks);
  const share = cores > 0 ? cores * defined(topology[0]).cpus.length : Math.floor(all.length / ranks);
  const count = Math.min(all.length, size === 'auto' ? Math.max(1, share) : size);
  const withinPackages = objectsOf(topology, 'package').flatMap((cpus) => slicesOf(cpus, count));
  const across = slicesOf(all, count);
  return withinPackages.length >= Math.min(ranks, across.length) ? withinPackages : across;
}

/** Except for `compact`, each package gets its share of the ranks. */
function orderAsIntel(
  domains: readonly Cpus[],
  topology: Topology,
  ranks: number,
  order: IntelDomains['order'],
): Cpus[] {
  const packageOf = new Map(topology.flatMap((core) => core.cpus.map((cpu) => [cpu, core.package])));
  const packages = [...groupBy(domains, (cpus) => packageOf.get(defined(cpus[0]))).values()];
  const turns = times(domains.length, (round) => packages.filter((own) => round < own.length)).flat();
  const taken = groupBy(turns.slice(0, ranks), (own) => own);
  const chosen = [...taken].map(([own, { length }]) =>
    times(length, (at) => defined(own[order === 'bunch' ? at : Math.floor((at * own.length) / length)])),
  );
  if (order === 'compact') return [...domains];
  if (order !== 'scatter') return chosen.flat();
  return times(domains.length, (round) => chosen.flatMap((own) => own.slice(round, round + 1))).flat();
}

function bindAsIntel(whole: Topology, ranks: number, rule: IntelDomains): Cpus[] {
  const { size, order, excluded = [], isByCore, isNarrowed } = rule;
  const topology = whole
    .map((core) => ({
      ...core,
      cpus: core.cpus.filter((cpu) => !excluded.includes(cpu)).slice(0, isByCore ? 1 : undefined),
    }))
    .filter(({ cpus }) => cpus.length > 0);
  if (topology.length === 0) throw new UserError('I_MPI_PIN_PROCESSOR_EXCLUDE_LIST leaves it no CPU');
  const domains = orderAsIntel(cutAsIntel(topology, ranks, size), topology, ranks, order);
  return times(ranks, (rank) => cycle(domains, rank).slice(0, isNarrowed ? 1 : undefined));
}

/** By local rank. Undefined leaves a rank unbound. */
export function bindToDomains(
  topology: Topology,
  ranks: number,
  domains: Exclude<Domains, DeviceDomains>,
): (Cpus | undefined)[] {
  const allowed = topology.flatMap(({ cpus }) => cpus).sort((a, b) => a - b);
  switch (domains.kind) {
    case 'hydra':
      return bindAsHydra(topology, ranks, domains.bind, domains.map);
    case 'intel':
      return bindAsIntel(topology, ranks, domains);
    case 'round robin':
      return times(ranks, (rank) => [cycle(allowed, rank)]);
    case 'listed': {
      const lists = times(ranks, (rank) =>
        domains.repeats ? cycle(domains.cpus, rank) : domains.cpus[rank],
      );
      const absent = lists.flatMap((cpus) => cpus ?? []).find((cpu) => !allowed.includes(cpu));
      if (absent !== undefined) throw new UserError(`CPU ${absent} is not one that the job may use`);
      return lists;
    }
  }
}
