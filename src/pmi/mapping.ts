// PMI_process_mapping: which ranks share a host, as `(vector,(firstNode,nodes,ranksPerNode),...)`.

import { defined } from '../core/assert.ts';
import { vpidsOf, type Layout } from '../core/layout.ts';

/** Clients split longer values, and some crash on them. */
export const MAX_VALUE_BYTES = 1024;

/** Undefined if it does not fit in a value. MPICH then compares host names. */
export function processMapping(layout: Layout): string | undefined {
  const nodeOf = new Map(vpidsOf(layout).map((vpid, node) => [vpid, node]));
  const triples: [firstNode: number, nodes: number, ranksPerNode: number][] = [];
  for (const [, count, firstVpid, hosts, perHost] of layout) {
    // Clients repeat the whole vector until every rank is placed, so a lone block needs only its first round.
    const listed = layout.length === 1 ? Math.min(count, hosts * perHost) : count;
    for (let turn = 0; turn * perHost < listed; turn++) {
      const node = defined(nodeOf.get(firstVpid + (turn % hosts)));
      const ranks = Math.min(perHost, listed - turn * perHost);
      const last = triples.at(-1);
      if (last && last[0] + last[1] === node && last[2] === ranks) last[1]++;
      else triples.push([node, 1, ranks]);
      if (triples.length > MAX_VALUE_BYTES) return undefined;
    }
  }
  const mapping = `(vector,${triples.map((triple) => `(${triple.join(',')})`).join(',')})`;
  return mapping.length < MAX_VALUE_BYTES ? mapping : undefined;
}
