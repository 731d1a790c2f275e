// Which daemon runs each rank. Placing by slot or by node on like hosts takes one block at any size.

import { defined } from './assert.ts';
import type { Rank, Vpid } from './ids.ts';
import { normalize, type Ranges } from './ranges.ts';

/** `count` ranks from `firstRank`, dealt `perHost` at a time round `hosts` daemons from `firstVpid`. */
export type Block = readonly [
  firstRank: Rank,
  count: number,
  firstVpid: Vpid,
  hosts: number,
  perHost: number,
];
export type Layout = readonly Block[];

function vpidIn([firstRank, , firstVpid, hosts, perHost]: Block, rank: Rank): Vpid {
  return firstVpid + (Math.floor((rank - firstRank) / perHost) % hosts);
}

export function compressLayout(vpids: ArrayLike<Vpid>): Layout {
  const blocks: Block[] = [];
  for (let first = 0; first < vpids.length;) {
    const firstVpid = defined(vpids[first]);
    let end = first;
    while (vpids[end] === firstVpid) end++;
    const perHost = end - first;
    while (vpids[end] === firstVpid + Math.floor((end - first) / perHost)) end++;
    const pattern: Block = [first, 0, firstVpid, Math.ceil((end - first) / perHost), perHost];
    while (vpids[end] === vpidIn(pattern, end)) end++;
    blocks.push([first, end - first, firstVpid, pattern[3], perHost]);
    first = end;
  }
  return blocks;
}

export function vpidOf(layout: Layout, rank: Rank): Vpid {
  let low = 0;
  let high = layout.length - 1;
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (defined(layout[middle])[0] <= rank) low = middle;
    else high = middle - 1;
  }
  return vpidIn(defined(layout[low]), rank);
}

/** In ascending order, so that a rank's index is its local rank. */
export function ranksOn(layout: Layout, vpid: Vpid): Rank[] {
  const ranks: Rank[] = [];
  for (const [firstRank, count, firstVpid, hosts, perHost] of layout) {
    if (vpid < firstVpid || vpid >= firstVpid + hosts) continue;
    for (let start = (vpid - firstVpid) * perHost; start < count; start += hosts * perHost) {
      for (let at = start; at < Math.min(start + perHost, count); at++) ranks.push(firstRank + at);
    }
  }
  return ranks;
}

/** The daemons that have ranks, in the order of their first rank. */
export function vpidsOf(layout: Layout): Vpid[] {
  const vpids = new Set<Vpid>();
  for (const [, , firstVpid, hosts] of layout)
    for (let host = 0; host < hosts; host++) vpids.add(firstVpid + host);
  return [...vpids];
}

/** The same daemons as ranges, without listing them. */
export function vpidRangesOf(layout: Layout): Ranges {
  return normalize(layout.map(([, , firstVpid, hosts]) => [firstVpid, firstVpid + hosts - 1]));
}
