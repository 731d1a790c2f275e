// The slots, CPUs and GPUs that ranks hold on each host.

import type { Rank, Vpid } from '../core/ids.ts';
import { obtain } from '../core/keyed.ts';
import { ranksOn, vpidsOf } from '../core/layout.ts';
import { parseRanges, type Ranges } from '../core/ranges.ts';
import { bindingOn, type World } from '../core/world.ts';

export interface Load {
  ranks: number;
  readonly cpus: Ranges[];
  readonly gpus: string[];
}

export function addLoad(
  loads: Map<Vpid, Load>,
  placed: Pick<World, 'layout' | 'bindings'>,
  hasEnded: (rank: Rank) => boolean,
): void {
  for (const vpid of vpidsOf(placed.layout)) {
    const load = obtain(loads, vpid, (): Load => ({ ranks: 0, cpus: [], gpus: [] }));
    const { cpus, devices } = bindingOn(placed, vpid);
    for (const [localRank, rank] of ranksOn(placed.layout, vpid).entries()) {
      if (hasEnded(rank)) continue;
      load.ranks++;
      load.cpus.push(parseRanges(cpus[localRank] ?? '') ?? []);
      load.gpus.push(...(devices?.[localRank]?.gpus ?? []));
    }
  }
}
