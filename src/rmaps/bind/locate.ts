// Where in a host each of its ranks is mapped, and the order in which --rank-by numbers them.

import { defined } from '../../core/assert.ts';
import { deal } from '../deal.ts';
import type { Level, Policy, Spread } from '../request.ts';
import type { CpuIndexes, Shape } from './shape.ts';

/** The objects within a host of which a pattern gives each so many ranks. */
function patternLevel(spread: Spread): Level | undefined {
  return spread.kind === 'ppr' && spread.per !== 'node' && spread.per !== 'gpu' ? spread.per : undefined;
}

/** The kind of object that ranks are mapped to. */
export function mappedLevel({ spread, mapBy = 'slot', cpusPerRank = 1 }: Policy): Level {
  const level = patternLevel(spread) ?? mapBy;
  // A rank of several CPUs cannot lie within one.
  return level === 'slot' || (cpusPerRank > 1 && (level === 'core' || level === 'hwthread')) ? 'node' : level;
}

function mapToObjects(shape: Shape, count: number, policy: Policy, busy: readonly boolean[]): CpuIndexes[] {
  const { spread, cpusPerRank = 1 } = policy;
  const objects = shape.objects(mappedLevel(policy));
  if (spread.kind === 'ppr' && patternLevel(spread))
    return Array.from({ length: count }, (_, at) =>
      defined(objects[Math.floor(at / spread.count) % objects.length]),
    );

  const places: CpuIndexes[] = [];
  const hands = objects.map((cpus) => ({ cpus, idle: cpus.filter((cpu) => !busy[cpu]).length, ranks: 0 }));
  type Hand = (typeof hands)[number];
  const give = (hand: Hand): void => {
    hand.ranks++;
    places.push(hand.cpus);
  };
  for (const capacity of [(hand: Hand) => hand.idle, (hand: Hand) => hand.cpus.length, () => Infinity]) {
    const room = (hand: Hand): number => Math.floor(capacity(hand) / cpusPerRank) - hand.ranks;
    deal(count - places.length, hands, room, () => 1, give);
  }
  return places;
}

export function overlapping<Item>(
  items: readonly Item[],
  cpus: CpuIndexes,
  cpusOf: (item: Item) => CpuIndexes,
): Item[] {
  const wanted = new Set(cpus);
  return items.filter((item) => cpusOf(item).some((cpu) => wanted.has(cpu)));
}

/** Goes round the objects, each taking the next rank that was mapped to any of its CPUs. */
function rankRound(objects: readonly CpuIndexes[], places: readonly CpuIndexes[]): CpuIndexes[][] {
  const waiting = new Map<CpuIndexes, number>();
  for (const place of places) waiting.set(place, (waiting.get(place) ?? 0) + 1);
  const near = objects.map((object) => overlapping([...waiting.keys()], object, (place) => place));
  const rounds: CpuIndexes[][] = [];
  for (let left = places.length; left > 0; left -= defined(rounds.at(-1)).length) {
    rounds.push([]);
    for (const candidates of near) {
      const next = candidates.reduce<CpuIndexes | undefined>(
        (best, place) =>
          defined(waiting.get(place)) > (best ? defined(waiting.get(best)) : 0) ? place : best,
        undefined,
      );
      if (!next) continue;
      waiting.set(next, defined(waiting.get(next)) - 1);
      defined(rounds.at(-1)).push(next);
    }
  }
  return rounds;
}

/** Puts the places of a host's ranks in the order of their local ranks, in the rounds of that numbering. */
export function inRankOrder(shape: Shape, places: CpuIndexes[], policy: Policy): CpuIndexes[][] {
  const { by = 'slot', span = false } = policy.rankBy ?? {};
  if (by === 'fill') return [places.sort((a, b) => defined(a[0]) - defined(b[0]))];
  if (by === 'node' || (by === 'slot' && !span)) return [places];
  return rankRound(shape.objects(by === 'slot' ? mappedLevel(policy) : by), places);
}

/** The CPUs to which each of a host's ranks is mapped. */
export function locate(
  shape: Shape,
  count: number,
  policy: Policy,
  busy: readonly boolean[] = [],
): CpuIndexes[][] {
  return inRankOrder(shape, mapToObjects(shape, count, policy, busy), policy);
}
