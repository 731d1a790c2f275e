// Shares a number of ranks out among hosts, as the policy says.

import { plural } from '../core/phrases.ts';
import { UserError } from '../core/user-error.ts';
import { mappedLevel } from './bind/locate.ts';
import type { ShapeOf } from './bind/shape.ts';
import { deal } from './deal.ts';
import { notEnoughSlots } from './refusal.ts';
import type { Policy } from './request.ts';
import type { Host } from './slots.ts';

export type Give = (host: Host, count: number) => void;
type Measure = (host: Host) => number;

/** The ranks that a host gets when no -np is given. */
export function quotaOf(host: Host, { spread }: Policy, shapeOf: ShapeOf): number {
  if (spread.kind === 'ppr') return spread.count * shapeOf(host.machine).objects(spread.per).length;
  return (spread.kind === 'cycle' && spread.count) || host.slots;
}

/** The rounds of dealing: each takes hosts up to `most` ranks, `turn` at a time. */
function passesOf(
  hosts: readonly Host[],
  size: number,
  policy: Policy,
  shapeOf: ShapeOf,
): [most: Measure, turn: Measure][] {
  const { spread } = policy;
  const quota: Measure = (host) => quotaOf(host, policy, shapeOf);
  const free: Measure = (host) => host.free;
  const spare: Measure = (host) => host.spare;
  const limit: Measure = (host) => host.limit.ranks;
  const one: Measure = () => 1;
  const all: Measure = () => Infinity;
  const thenEvenly = (turn: Measure): [Measure, Measure][] => [
    [free, turn],
    [spare, one],
    [limit, one],
  ];
  switch (spread.kind) {
    case 'ppr':
      return [[quota, all]];
    case 'cycle': {
      // Hosts that other jobs have filled are passed over first, so that this one need not queue for them.
      const isShared = hosts.some(({ machine }) => machine.busy > 0);
      const wholeTurns: Measure = (host) => host.spare - (spread.count ? host.spare % spread.count : 0);
      return [
        [isShared ? wholeTurns : () => 0, quota],
        [spread.count ? all : limit, quota],
      ];
    }
    case 'node': {
      // Once slots cannot hold the job they no longer shape it, and every host takes its turn.
      const room = hosts.reduce((sum, host) => sum + Math.max(0, host.free, host.spare), 0);
      return size > room ? [[limit, one]] : thenEvenly(one);
    }
    case 'span':
      return thenEvenly((host) => shapeOf(host.machine).objects(mappedLevel(policy)).length);
    default:
      return thenEvenly(all);
  }
}

export function spreadOver(
  hosts: readonly Host[],
  size: number,
  policy: Policy,
  shapeOf: ShapeOf,
  give: Give,
): void {
  let left = size;
  for (const [most, turn] of passesOf(hosts, size, policy, shapeOf))
    left = deal(left, hosts, (host) => most(host) - host.ranks, turn, give);
  if (left === 0) return;
  const { spread } = policy;
  if (spread.kind !== 'ppr') throw notEnoughSlots(size, hosts, policy);
  const pattern = `${spread.count} per ${spread.per} on ${plural(hosts.length, 'host')}`;
  throw new UserError(`${size} ranks were asked for, but ${pattern} makes only ${size - left}`);
}
