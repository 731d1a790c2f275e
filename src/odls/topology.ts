// The cores that this process may use, from sysfs. It reads one file for each package, cache and NUMA
// node rather than for each CPU. A missing file, as in some containers, only makes the answer flatter.

import { defined } from '../core/assert.ts';
import { groupBy } from '../core/keyed.ts';
import { intersect, parseRanges, span, valuesOf, type Ranges } from '../core/ranges.ts';
import { numberHolders, numbering, type Topology } from '../core/topology.ts';
import type { Sysfs } from './sysfs.ts';

type ReadText = Sysfs['read'];
type CpuGroup = readonly number[];

const CPUS = '/sys/devices/system/cpu';
const NODES = '/sys/devices/system/node';

function readList(read: ReadText, path: string): number[] | undefined {
  const ranges = parseRanges(read(path));
  return ranges && valuesOf(ranges);
}

function allowedCpus(read: ReadText): Ranges {
  const allowed = parseRanges(/^Cpus_allowed_list:(.*)/m.exec(read('/proc/self/status'))?.[1] ?? '');
  const online = parseRanges(read(`${CPUS}/online`));
  const both = allowed && online ? intersect(allowed, online) : [];
  if (both.length > 0) return both;
  return allowed ?? online ?? span(0, read('/proc/stat').match(/^cpu\d/gm)?.length ?? 1);
}

/** The group of each CPU, asking `groupOf` only about one that no earlier answer covered. */
function groupsBy(cpus: CpuGroup, groupOf: (cpu: number) => CpuGroup): Map<number, CpuGroup> {
  const groups = new Map<number, CpuGroup>();
  for (const cpu of cpus) {
    if (groups.has(cpu)) continue;
    const group = groupOf(cpu);
    for (const member of [cpu, ...group]) if (!groups.has(member)) groups.set(member, group);
  }
  return groups;
}

/** A package's cores, if its first core's pattern of threads tiles it exactly and holds for its last. */
function likeCores(inPackage: CpuGroup, threadsOf: (cpu: number) => CpuGroup): Map<number, CpuGroup> {
  const offsets = threadsOf(defined(inPackage[0])).map((cpu) => cpu - defined(inPackage[0]));
  const cores = groupsBy(inPackage, (cpu) => offsets.map((offset) => cpu + offset));
  const distinct = [...new Set(cores.values())];
  const last = defined(distinct.at(-1));
  const tiles = cores.size === inPackage.length && distinct.length * offsets.length === inPackage.length;
  return tiles && threadsOf(defined(last[0])).join() === last.join() ? cores : new Map<number, CpuGroup>();
}

export function readTopology(read: ReadText): Topology {
  const cpus = valuesOf(allowedCpus(read));
  const about = (cpu: number, file: string): CpuGroup | undefined =>
    readList(read, `${CPUS}/cpu${cpu}/${file}`);
  const threadsOf = (cpu: number): CpuGroup => about(cpu, 'topology/thread_siblings_list') ?? [cpu];

  const packages = groupsBy(cpus, (cpu) => about(cpu, 'topology/core_siblings_list') ?? cpus);
  const caches = groupsBy(
    cpus,
    (cpu) => about(cpu, 'cache/index3/shared_cpu_list') ?? defined(packages.get(cpu)),
  );
  const guessed = new Map([...new Set(packages.values())].flatMap((all) => [...likeCores(all, threadsOf)]));
  const cores = groupsBy(cpus, (cpu) => guessed.get(cpu) ?? threadsOf(cpu));
  const nodes = readList(read, `${NODES}/online`) ?? [];
  const nodeOf = new Map<number, number>();
  for (const node of nodes.slice(1))
    for (const cpu of readList(read, `${NODES}/node${node}/cpulist`) ?? []) nodeOf.set(cpu, node);

  const threads = groupBy(cpus, (cpu) => cores.get(cpu));
  const packageNumber = numbering();
  const found = [...threads.values()].map((own) => ({
    cpus: own,
    package: packageNumber(packages.get(defined(own[0]))),
    numa: nodeOf.get(defined(own[0])) ?? 0,
    l3cache: defined(caches.get(defined(own[0]))),
  }));
  return numberHolders(
    found.sort(
      (a, b) => a.package - b.package || a.numa - b.numa || defined(a.l3cache[0]) - defined(b.l3cache[0]),
    ),
  );
}
