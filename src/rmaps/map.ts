// Gives each rank a host.

import type { Vpid } from '../core/ids.ts';
import { MAX_RANKS } from '../core/limits.ts';
import { UserError } from '../core/user-error.ts';
import { mappedLevel } from './bind/locate.ts';
import type { ShapeOf } from './bind/shape.ts';
import { deal } from './deal.ts';
import { renumber } from './ranking.ts';
import { counted, notEnoughSlots } from './refusal.ts';
import type { AppRequest, Machine, PlacementRequest, Policy } from './request.ts';
import { Slots, type Host } from './slots.ts';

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
}

/** Apps in a row with the same hosts are mapped as one, so `-n 1 a : -n 3 b` lies as `-n 4` does. */
function groupApps(apps: readonly AppRequest[]): AppRequest[][] {
  const groups: AppRequest[][] = [];
  for (const app of apps) {
    const last = groups.at(-1)?.[0];
    if (app.size && last?.size && last.lists.join() === app.lists.join()) groups.at(-1)!.push(app);
    else groups.push([app]);
  }
  return groups;
}

const sumOf = <Item>(items: readonly Item[], count: (item: Item) => number): number =>
  items.reduce((sum, item) => sum + count(item), 0);

/** The ranks that a host gets when no -np is given. */
function quotaOf(host: Host, { spread }: Policy, shapeOf: ShapeOf): number {
  if (spread.kind === 'ppr') return spread.count * shapeOf(host.machine).objects(spread.per).length;
  return (spread.kind === 'cycle' && spread.count) || host.slots;
}

type Give = (host: Host, count: number) => void;

function spreadOver(
  hosts: readonly Host[],
  size: number,
  policy: Policy,
  shapeOf: ShapeOf,
  give: Give,
): void {
  const { spread } = policy;
  const quota = (host: Host): number => quotaOf(host, policy, shapeOf);
  let left = size;
  const dealUpTo = (most: (host: Host) => number, turn: (host: Host) => number): void => {
    left = deal(left, hosts, (host) => most(host) - host.ranks, turn, give);
  };
  if (spread.kind === 'ppr') {
    dealUpTo(quota, () => Infinity);
    if (left === 0) return;
    const pattern = `${spread.count} per ${spread.per} on ${counted(hosts.length, 'host')}`;
    throw new UserError(`${size} ranks were asked for, but ${pattern} makes only ${size - left}`);
  }
  if (spread.kind === 'cycle') {
    // Hosts that others are using wait their turn, so that a job on persistent daemons need not queue.
    if (hosts.some(({ machine }) => machine.busy > 0)) dealUpTo((host) => host.spare, quota);
    dealUpTo((host) => (spread.count ? Infinity : host.limit), quota);
  } else {
    const objects = (host: Host): number => shapeOf(host.machine).objects(mappedLevel(policy)).length;
    dealUpTo(
      (host) => host.free,
      spread.kind === 'span' ? objects : () => (spread.kind === 'node' ? 1 : Infinity),
    );
    for (const most of ['spare', 'limit'] as const) dealUpTo((host) => host[most], () => 1); // prettier-ignore
  }
  if (left > 0) throw notEnoughSlots(size, hosts, policy);
}

/** Maps apps that share their hosts, and returns each rank's daemon. */
function mapGroup(
  group: readonly AppRequest[],
  hosts: Host[],
  request: PlacementRequest,
  slots: Slots,
  shapeOf: ShapeOf,
): Int32Array {
  const { policy } = request;
  const list = request.lists[group[0]!.lists.at(-1)!]!;
  let sequence: Host[] | undefined;
  if (policy.spread.kind === 'seq') {
    const hostOf = new Map<Machine | undefined, Host>(hosts.map((host) => [host.machine, host]));
    sequence = slots.machinesOf(list).flatMap((machine) => hostOf.get(machine) ?? []);
    if (policy.pins && sequence.length < list.entries.length)
      throw new UserError(`${list.origin} puts a rank on this host, which --nolocal forbids`);
  }
  const size =
    sumOf(group, (app) => app.size ?? 0) ||
    (sequence?.length ?? sumOf(hosts, (host) => quotaOf(host, policy, shapeOf)));
  if (size === 0) throw new UserError(`${list.origin} gives no slots`);
  if (size > MAX_RANKS) throw new UserError(`${size} ranks were asked for; a job has at most ${MAX_RANKS}`);
  if (sequence && size > sequence.length)
    throw new UserError(
      `${size} ranks were asked for, but ${list.origin} has lines for only ${sequence.length}`,
    );

  const vpids = new Int32Array(size);
  let next = 0;
  const give: Give = (host, count) => {
    host.ranks += count;
    for (const end = next + count; next < end;) vpids[next++] = host.machine.vpid;
  };
  if (sequence) for (let rank = 0; rank < size; rank++) give(sequence[rank]!, 1);
  else spreadOver(hosts, size, policy, shapeOf, give);
  const overfull = hosts.find((host) => host.ranks > host.limit);
  if (overfull) throw notEnoughSlots(overfull.ranks, [overfull], policy);
  renumber(vpids, hosts, policy, shapeOf);
  return vpids;
}

export function map(request: PlacementRequest, machines: readonly Machine[], shapeOf: ShapeOf): Mapping {
  const slots = new Slots(request, machines, shapeOf);
  const mapped = new Map<Vpid, MappedHost>();
  const pieces: Int32Array[] = [];
  const appSizes: number[] = [];
  const seen = new Set<string>();
  let [size, crowded] = [0, false];
  for (const group of groupApps(request.apps)) {
    const { lists } = group[0]!;
    const hosts = slots.hostsFor(lists);
    const piece = mapGroup(group, hosts, request, slots, shapeOf);
    pieces.push(piece);
    for (const app of group) appSizes.push(app.size ?? piece.length);
    if ((size += piece.length) > MAX_RANKS) throw new UserError(`a job has at most ${MAX_RANKS} ranks`);
    crowded ||=
      hosts.some(({ machine }) => machine.busy > 0) &&
      hosts.some((host) => host.ranks > Math.max(0, host.spare));

    const [isNew, isShared] = [!seen.has(lists.join()), request.lists[lists[0]!]!.standing];
    seen.add(lists.join());
    for (const { machine, ranks, slots: own, wholeSlots, tallies } of hosts) {
      for (const tally of tallies) tally.taken += ranks;
      const total = mapped.get(machine.vpid) ?? { machine, ranks: 0, slots: 0, sharedSlots: 0 };
      mapped.set(machine.vpid, total);
      total.ranks += ranks;
      // Lists of their own add up, but choices from one wider list cannot outgrow it.
      if (isNew)
        total.slots =
          lists.length > 1 ? Math.min(total.slots + own, Math.max(own, wholeSlots)) : total.slots + own;
      if (isShared) total.sharedSlots = wholeSlots;
    }
  }
  const vpids = new Int32Array(size);
  pieces.reduce((first, piece) => (vpids.set(piece, first), first + piece.length), 0);
  return { vpids, appSizes, hosts: mapped, crowded };
}
