// Where on this host a bound rank runs, in the form from which Open MPI splits by socket, cache or core.

import { contains, formatRanges, parseRanges, toRanges } from '../core/ranges.ts';
import type { Topology } from '../core/topology.ts';

/** For example `SK0:L30:L21:L11:CR1:HT2-3:NM0`. Two ranks share a level if their lists for it overlap. */
export function localityString(topology: Topology, cpuList: string): string | undefined {
  const cpus = parseRanges(cpuList) ?? [];
  const cores = topology
    .map((core, index) => ({ ...core, index }))
    .filter((core) => core.cpus.some((cpu) => contains(cpus, cpu)));
  if (cores.length === 0) return undefined;
  const list = (level: 'package' | 'l3cache' | 'index' | 'numa'): string =>
    formatRanges(toRanges(cores.map((core) => core[level])));
  // The two inner caches are taken to be each core's own.
  const own = list('index');
  return `SK${list('package')}:L3${list('l3cache')}:L2${own}:L1${own}:CR${own}:HT${formatRanges(cpus)}:NM${list('numa')}`;
}
