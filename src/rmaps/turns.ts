// Hydra's way of placing ranks: round and round the list of hosts as it was written, a turn for each entry.

import { defined } from '../core/assert.ts';
import { groupBy } from '../core/keyed.ts';
import type { ShapeOf } from './bind/shape.ts';
import type { HostList, Spread } from './request.ts';
import type { Host } from './slots.ts';

export interface Turn {
  readonly host: Host;
  readonly count: number;
}

/** Whether -ppn, or the like, gives the size of every turn. */
export const hasFixedTurns = (spread: Spread): boolean =>
  spread.kind === 'cycle' && spread.count !== undefined;

/** `hosts` has the host of each of the list's entries. Single slots in a row on one machine are one turn. */
export function turnsOf(
  list: HostList,
  hosts: readonly (Host | undefined)[],
  { count }: Extract<Spread, { kind: 'cycle' }>,
  shapeOf: ShapeOf,
): Turn[] {
  const runs: { host: Host; slots: number }[] = [];
  for (const [index, entry] of list.entries.entries()) {
    const host = hosts[index];
    if (!host) continue;
    const slots = entry.slots ?? (list.bare === 'one' ? 1 : shapeOf(host.machine).cpus.length);
    const last = runs.at(-1);
    if (last?.host === host && list.bare === 'one') last.slots += slots;
    else runs.push({ host, slots });
  }
  const runsOf = groupBy(runs, ({ host }) => host);
  // A host's only turn is all of its slots, which a wider list may have cut down.
  return runs.map(({ host, slots }) => {
    const own = defined(runsOf.get(host)).length === 1 ? host.slots : slots;
    return {
      host,
      count: typeof count === 'string' ? shapeOf(host.machine).objects(count).length : (count ?? own),
    };
  });
}
