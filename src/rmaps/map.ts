// Gives each rank a host.

import { defined } from '../core/assert.ts';
import type { Vpid } from '../core/ids.ts';
import { obtain } from '../core/keyed.ts';
import { MAX_RANKS } from '../core/limits.ts';
import { UserError } from '../core/user-error.ts';
import type { ShapeOf } from './bind/shape.ts';
import { needsGpus } from './devices/assign.ts';
import { renumber } from './ranking.ts';
import { notEnoughSlots } from './refusal.ts';
import type { AppRequest, HostList, Machine, PlacementRequest } from './request.ts';
import { Slots, type Host } from './slots.ts';
import { goRound, quotaOf, spreadOver, type Give } from './spread.ts';
import { turnsOf, type Turn } from './turns.ts';

export interface MappedHost {
  readonly machine: Machine;
  ranks: number;
  slots: number;
  /** The slots that jobs side by side share there; 0 if the host is this job's alone. */
  sharedSlots: number;
}

export interface Mapping {
  /** By rank. */
  readonly vpids: Int32Array;
  readonly appSizes: readonly number[];
  /** Every host that the job may use, with ranks or not. */
  readonly hosts: ReadonlyMap<Vpid, MappedHost>;
  /** Ranks went beyond the slots while other ranks held some. */
  readonly crowded: boolean;
  /** Some host may take more ranks than it has been given. */
  readonly hasRoom: boolean;
}

/**
 * The sizes of the apps from `first` on that are mapped as one, so that `-n 1 a : -n 3 b` lies as `-n 4`
 * does: those in a row with the same hosts, up to `most` ranks. With no -np, an app has `usual` ranks.
 */
function sizesOfGroup(apps: readonly AppRequest[], first: number, usual: number, most: number): number[] {
  const { size = usual, lists } = defined(apps[first]);
  const sizes = [size];
  let total = size;
  for (let next = first + 1; next < apps.length; next++) {
    const app = defined(apps[next]);
    if (!app.size || app.lists.join() !== lists.join() || total + app.size > most) break;
    total += app.size;
    sizes.push(app.size);
  }
  return sizes;
}

class Mapper {
  private readonly slots: Slots;
  private readonly counted = new Set<HostList>();
  readonly hosts = new Map<Vpid, MappedHost>();
  readonly appSizes: number[] = [];
  readonly pieces: Int32Array[] = [];
  size = 0;
  crowded = false;
  hasRoom = false;

  constructor(
    private readonly request: PlacementRequest,
    machines: readonly Machine[],
    private readonly shapeOf: ShapeOf,
  ) {
    this.slots = new Slots(request, machines, shapeOf, ({ vpid }) => this.hosts.get(vpid)?.ranks ?? 0);
  }

  /** The host of each of the list's entries; undefined where the app may not use it. */
  private hostsByEntry(list: HostList, hosts: readonly Host[]): (Host | undefined)[] {
    const hostOf = new Map<Machine | undefined, Host>(hosts.map((host) => [host.machine, host]));
    return this.slots.machinesOf(list).map((machine) => hostOf.get(machine));
  }

  /** The host of each line of the list, for a policy that takes the lines in order. */
  private sequenceOf(list: HostList, hosts: readonly Host[]): Host[] | undefined {
    const { spread, pins } = this.request.policy;
    if (spread.kind !== 'seq') return undefined;
    const sequence = this.hostsByEntry(list, hosts);
    if (pins && sequence.includes(undefined))
      throw new UserError(`${list.origin} puts a rank on this host, which --nolocal forbids`);
    return sequence.filter((host) => host !== undefined);
  }

  private turnsOf(list: HostList, hosts: readonly Host[]): Turn[] | undefined {
    const { spread } = this.request.policy;
    return spread.kind === 'cycle'
      ? turnsOf(list, this.hostsByEntry(list, hosts), spread, this.shapeOf)
      : undefined;
  }

  private mapRanks(
    size: number,
    hosts: readonly Host[],
    sequence?: readonly Host[],
    turns?: readonly Turn[],
  ): Int32Array {
    const { policy } = this.request;
    const vpids = new Int32Array(size);
    let next = 0;
    const give: Give = (host, count) => {
      host.ranks += count;
      for (const end = next + count; next < end;) vpids[next++] = host.machine.vpid;
    };
    if (sequence) for (let rank = 0; rank < size; rank++) give(defined(sequence[rank]), 1);
    else if (turns) goRound(turns, size, policy, give);
    else spreadOver(hosts, size, policy, this.shapeOf, give);
    const overfull = hosts.find((host) => host.ranks > host.limit.ranks);
    if (overfull) throw notEnoughSlots(overfull.ranks, [overfull], policy);
    renumber(vpids, hosts, policy, this.shapeOf);
    return vpids;
  }

  private record(hosts: readonly Host[], lists: readonly HostList[]): void {
    const isNew = !this.counted.has(defined(lists.at(-1)));
    this.counted.add(defined(lists.at(-1)));
    const isShared = hosts.some(({ machine }) => machine.busy > 0);
    for (const { machine, ranks, slots, wholeSlots, spare, limit, tallies } of hosts) {
      for (const tally of tallies) tally.taken += ranks;
      const total = obtain(this.hosts, machine.vpid, () => ({ machine, ranks: 0, slots: 0, sharedSlots: 0 }));
      total.ranks += ranks;
      // Lists that stand alone add up, but choices from one wider list cannot outgrow it.
      const unoffered = Math.max(slots, wholeSlots) - defined(tallies[0]).offered;
      const added = isNew ? Math.max(0, Math.min(slots, unoffered, limit.ranks)) : 0;
      defined(tallies[0]).offered += added;
      total.slots += added;
      if (defined(lists[0]).alreadyLaunched) total.sharedSlots = wholeSlots;
      if (ranks < limit.ranks) this.hasRoom = true;
      if (isShared && ranks > Math.max(0, spare)) this.crowded = true;
    }
  }

  /** Maps the next app, with those that go with it. */
  mapGroup(): void {
    const { apps, policy } = this.request;
    const indexes = defined(apps[this.appSizes.length]).lists;
    const lists = indexes.map((index) => defined(this.request.lists[index]));
    const own = defined(lists.at(-1));
    const { origin } = own;
    const hosts = this.slots.hostsFor(indexes);
    const sequence = this.sequenceOf(own, hosts);
    const turns = this.turnsOf(own, hosts);
    const usual =
      sequence?.length ??
      turns?.reduce((sum, { count }) => sum + count, 0) ??
      hosts.reduce((sum, host) => sum + quotaOf(host, policy, this.shapeOf), 0);
    // As in Open MPI, a pattern that is used up starts again for the next app, and a mapping by node always does.
    const sizes = sizesOfGroup(
      apps,
      this.appSizes.length,
      usual,
      policy.spread.kind === 'ppr' ? usual : policy.spread.kind === 'node' ? 0 : Infinity,
    );
    const size = sizes.reduce((sum, appSize) => sum + appSize);
    if (size === 0 && needsGpus(policy)) throw notEnoughSlots(1, hosts, policy);
    if (size === 0) throw new UserError(`${origin} gives no slots`);
    this.size += size;
    if (this.size > MAX_RANKS)
      throw new UserError(`${this.size} ranks were asked for; a job has at most ${MAX_RANKS}`);
    if (sequence && size > usual)
      throw new UserError(`${size} ranks were asked for, but ${origin} has lines for only ${usual}`);
    this.pieces.push(this.mapRanks(size, hosts, sequence, turns));
    for (const appSize of sizes) this.appSizes.push(appSize);
    this.record(hosts, lists);
  }
}

export function map(request: PlacementRequest, machines: readonly Machine[], shapeOf: ShapeOf): Mapping {
  const mapper = new Mapper(request, machines, shapeOf);
  while (mapper.appSizes.length < request.apps.length) mapper.mapGroup();
  const vpids = new Int32Array(mapper.size);
  let first = 0;
  for (const piece of mapper.pieces) {
    vpids.set(piece, first);
    first += piece.length;
  }
  const { appSizes, hosts, crowded, hasRoom } = mapper;
  return { vpids, appSizes, hosts, crowded, hasRoom };
}
