// Places a job again for a restart, on the hosts that there are now. Ranks keep their hosts where they can.

import { defined } from '../core/assert.ts';
import type { Vpid } from '../core/ids.ts';
import { compressLayout, ranksOn, vpidOf, vpidsOf, type Layout } from '../core/layout.ts';
import { fitsNow, place, slotsByVpid, unlessRefused, whenIdle } from './index.ts';
import type { Machine, Placement, PlacementRequest } from './request.ts';
import { hasFixedTurns } from './turns.ts';

export interface RemapTerms {
  readonly size: number;
  /** Hosts may get more ranks than the first attempt gave any for its slots. */
  readonly mayCrowd: boolean;
  /** Hosts to use only if nothing else is free, by name. */
  readonly setAside: ReadonlySet<string>;
}

/** An attempt's layout, in which a host that has a new daemon is still known by its name. */
export interface EarlierLayout {
  readonly layout: Layout;
  readonly size: number;
  nameOf(vpid: Vpid): string;
}

/** The least number from `low` to `high` that passes, where all above one that passes do too. */
function leastPassing(low: number, high: number, passes: (number: number) => boolean): number | undefined {
  if (low > high || !passes(high)) return undefined;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(middle)) high = middle;
    else low = middle + 1;
  }
  return high;
}

/** Each host's ranks, and its slots. */
function loadsOf({ layout, slots }: Placement): { ranks: number; slots: number }[] {
  const slotsOf = slotsByVpid(slots);
  return vpidsOf(layout).map((vpid) => ({
    ranks: ranksOn(layout, vpid).length,
    slots: slotsOf.get(vpid) || 1,
  }));
}

/** Swaps ranks within each app, which leaves every host its count and its bindings. */
function keepHosts(placement: Placement, machines: readonly Machine[], earlier: EarlierLayout): Layout {
  const vpidNamed = new Map(machines.map(({ name, vpid }) => [name, vpid]));
  const vpids: Vpid[] = [];
  for (const size of placement.appSizes) {
    const ranks = Array.from({ length: size }, (_, index) => vpids.length + index);
    const mapped = ranks.map((rank) => vpidOf(placement.layout, rank));
    const room = new Map<Vpid | undefined, number>();
    for (const vpid of mapped) room.set(vpid, (room.get(vpid) ?? 0) + 1);
    const take = (vpid?: Vpid): boolean => {
      const left = room.get(vpid) ?? 0;
      if (left > 0) room.set(vpid, left - 1);
      return left > 0;
    };
    const kept = ranks.map((rank) => {
      const before =
        rank < earlier.size ? vpidNamed.get(earlier.nameOf(vpidOf(earlier.layout, rank))) : undefined;
      return take(before) ? before : undefined;
    });
    const vacant = mapped.filter(take).reverse();
    for (const vpid of kept) vpids.push(vpid ?? defined(vacant.pop()));
  }
  return compressLayout(vpids);
}

export class Remapper {
  private readonly mostRanks: number;
  private readonly mostForASlot: number;

  constructor(readonly first: Placement) {
    const loads = loadsOf(first);
    this.mostRanks = loads.reduce((most, { ranks }) => Math.max(most, ranks), 0);
    this.mostForASlot = loads.reduce((most, { ranks, slots }) => Math.max(most, ranks / slots), 1);
  }

  /** The most ranks, down to `fewest`, for which the hosts have room once other jobs have gone. */
  largestSize(
    request: PlacementRequest,
    machines: readonly Machine[],
    fewest: number,
    mayCrowd: boolean,
  ): number | undefined {
    const { size } = this.first;
    const idle = machines.map(whenIdle);
    const fits = (ranks: number): boolean => this.tryPlacing(request, idle, ranks, mayCrowd) !== undefined;
    const dropped = fits(size) ? 0 : leastPassing(1, size - fewest, (count) => fits(size - count));
    return dropped === undefined ? undefined : size - dropped;
  }

  /** Takes as few spares as it can. Undefined while other jobs hold the slots that it needs. */
  place(
    request: PlacementRequest,
    machines: readonly Machine[],
    earlier: EarlierLayout,
    terms: RemapTerms,
  ): Placement | undefined {
    const { size, mayCrowd, setAside } = terms;
    const used = new Set(vpidsOf(earlier.layout).map((vpid) => earlier.nameOf(vpid)));
    const preference = ({ name }: Machine): number => (setAside.has(name) ? 2 : used.has(name) ? 0 : 1);
    const inOrder = machines.toSorted((a, b) => preference(a) - preference(b));
    const onFirst = (count: number): Placement | undefined =>
      this.tryPlacing(request, inOrder.slice(0, count), size, mayCrowd);
    const fewest = mayCrowd
      ? machines.length
      : machines.filter((machine) => preference(machine) === 0).length;
    const count = onFirst(fewest)
      ? fewest
      : leastPassing(fewest + 1, machines.length, (more) => onFirst(more) !== undefined);
    if (count === undefined) return undefined;
    const placement = defined(onFirst(count));
    const { universeSize, isUniverseOpen } = this.tryPlacing(request, machines, size, true) ?? placement;
    // A rankfile gives CPUs by rank, and has put each rank on its old host anyway.
    const layout = request.policy.pins ? placement.layout : keepHosts(placement, machines, earlier);
    return { ...placement, layout, universeSize, isUniverseOpen };
  }

  private tryPlacing(
    request: PlacementRequest,
    machines: readonly Machine[],
    size: number,
    mayCrowd: boolean,
  ): Placement | undefined {
    const { appSizes } = this.first;
    const apps = request.apps.map((app, index) => ({
      ...app,
      size: appSizes.length === 1 ? size : appSizes[index],
    }));
    const sized = { ...request, apps, policy: { ...request.policy, skipsDeadHosts: true } };
    const placement = unlessRefused(() => (fitsNow(sized, machines) ? place(sized, machines) : undefined));
    return placement && (mayCrowd || !this.isCrowded(request, placement)) ? placement : undefined;
  }

  /** Where nobody stated the slots, the mapper would pile a lost host's ranks on the others. */
  private isCrowded({ policy: { spread } }: PlacementRequest, placement: Placement): boolean {
    const isCounted = hasFixedTurns(spread);
    return loadsOf(placement).some(
      ({ ranks, slots }) => ranks > (isCounted ? this.mostRanks : Math.ceil(slots * this.mostForASlot)),
    );
  }
}
