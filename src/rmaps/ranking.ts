// Numbers the ranks across hosts, once it is settled how many each host has.

import { obtain } from '../core/keyed.ts';
import { locate } from './bind/locate.ts';
import type { ShapeOf } from './bind/shape.ts';
import { deal } from './deal.ts';
import type { Policy } from './request.ts';
import type { Host } from './slots.ts';

/** Rewrites `vpids`, which holds each rank's daemon in the order of mapping. */
export function renumber(vpids: Int32Array, hosts: readonly Host[], policy: Policy, shapeOf: ShapeOf): void {
  const { spread, rankBy } = policy;
  if (!rankBy && (spread.kind === 'seq' || spread.kind === 'cycle')) return;
  const byNode = rankBy ? rankBy.by === 'node' : spread.kind === 'node';

  const known = new Map<string, number[]>();
  const roundsOf = ({ machine, ranks }: Host): number[] => {
    const shape = shapeOf(machine);
    const key = `${shape.id} ${ranks}`;
    return obtain(known, key, () => locate(shape, ranks, policy).map((round) => round.length));
  };
  const hands = hosts.map((host) => ({
    vpid: host.machine.vpid,
    left: host.ranks,
    rounds: rankBy?.span && !byNode ? roundsOf(host) : undefined,
    round: 0,
  }));
  let next = 0;
  deal(
    vpids.length,
    hands,
    (hand) => hand.left,
    (hand) => (byNode ? 1 : (hand.rounds?.[hand.round] ?? Infinity)),
    (hand, count) => {
      hand.left -= count;
      hand.round++;
      for (const end = next + count; next < end;) vpids[next++] = hand.vpid;
    },
  );
}
