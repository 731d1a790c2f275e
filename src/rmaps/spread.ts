// Shares a number of ranks out among hosts, as the policy says.

import { plural } from '../core/phrases.ts';
import { UserError } from '../core/user-error.ts';
import { mappedLevel } from './bind/locate.ts';
import type { ShapeOf } from './bind/shape.ts';
import { deal } from './deal.ts';
import { gpusOf } from './devices/assign.ts';
import { notEnoughSlots } from './refusal.ts';
import type { Policy } from './request.ts';
import { ranksForGpus, type Host } from './slots.ts';
import { hasFixedTurns, type Turn } from './turns.ts';

export type Give = (host: Host, count: number) => void;
type Measure = (host: Host) => number;

/** The ranks that a host gets when no -np is given. */
export function quotaOf(host: Host, policy: Policy, shapeOf: ShapeOf): number {
  const { spread } = policy;
  if (spread.kind !== 'ppr') return host.slots;
  if (spread.per === 'gpu') return ranksForGpus(gpusOf(host.machine).length, policy);
  return spread.count * shapeOf(host.machine).objects(spread.per).length;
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
      // Beside other jobs, a host may have only some of its GPUs free.
      return [[spread.per === 'gpu' ? (host) => Math.min(quota(host), limit(host)) : quota, all]];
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

export function goRound(turns: readonly Turn[], size: number, policy: Policy, give: Give): void {
  const hosts = [...new Set(turns.map(({ host }) => host))];
  const isCounted = hasFixedTurns(policy.spread);
  const dealUpTo = (count: number, order: readonly Turn[], most: (turn: Turn) => number): number =>
    deal(
      count,
      order,
      (turn) => most(turn) - turn.host.ranks,
      (turn) => turn.count,
      (turn, share) => give(turn.host, share),
    );
  // Slots that other ranks have left free go first, so that a job on a DVM need not queue.
  const isShared = hosts.some(({ machine }) => machine.busy > 0);
  const wholeTurns = ({ host, count }: Turn): number => host.spare - (isCounted ? host.spare % count : 0);
  const beyondFree = isShared ? dealUpTo(size, turns, wholeTurns) : size;
  const loadOf = ({ host, count }: Turn): number => Math.floor((host.machine.busy + host.ranks) / count) || 0;
  const idlestFirst = isShared ? turns.toSorted((a, b) => loadOf(a) - loadOf(b)) : turns;
  const left = dealUpTo(beyondFree, idlestFirst, ({ host }) => (isCounted ? Infinity : host.limit.ranks));
  if (left > 0) throw notEnoughSlots(size, hosts, policy);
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
  if (spread.kind !== 'ppr' || spread.per === 'gpu') throw notEnoughSlots(size, hosts, policy);
  const pattern = `${spread.count} per ${spread.per} on ${plural(hosts.length, 'host')}`;
  throw new UserError(`${size} ranks were asked for, but ${pattern} makes only ${size - left}`);
}
