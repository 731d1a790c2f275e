// Placement: which host runs each rank, and on which CPUs. docs/placement.md states the rules.

import { defined } from '../core/assert.ts';
import type { HostAddress } from '../core/host.ts';
import type { Vpid } from '../core/ids.ts';
import { groupBy } from '../core/keyed.ts';
import { compressLayout } from '../core/layout.ts';
import { toRanges, valuesOf } from '../core/ranges.ts';
import { isUserError } from '../core/user-error.ts';
import { bind, takesBusyCpus, takesBusyGpus } from './bind/index.ts';
import { createShapes, type ShapeOf } from './bind/shape.ts';
import { gpusOf, usesDevices } from './devices/assign.ts';
import { distinctAddresses } from './hosts/narrow.ts';
import { map, type Mapping } from './map.ts';
import type { Machine, Placement, PlacementRequest, Policy } from './request.ts';

export type { Machine, Placement, PlacementRequest } from './request.ts';

/** The hosts that need a daemon: distinct, and in the order given. */
export function hostsOf({ lists, apps }: PlacementRequest): HostAddress[] {
  const chosen = new Set(apps.map((app) => defined(lists[defined(app.lists.at(-1))])));
  return distinctAddresses([...chosen].flatMap((list) => list.entries));
}

/** Open MPI binds ranks that nobody mapped core by core if there are two, and else package by package. */
function withDefaultMapping(policy: Policy, size: number, machines: readonly Machine[]): Policy {
  if (usesDevices(policy) && machines.some((machine) => gpusOf(machine).length > 0)) return policy;
  const isUnmapped = !policy.mapBy && policy.spread.kind === 'fill' && !policy.cpusPerRank;
  return isUnmapped && policy.bindTo ? { ...policy, mapBy: size > 2 ? 'package' : 'core' } : policy;
}

/**
 * Hosts with one kernel and the same CPUs, as containers on one machine are, compete for those CPUs. A cgroup's
 * quota may leave a host less time than its CPUs have.
 */
function oversubscribed(
  { hosts }: Mapping,
  machines: readonly Machine[],
  { cpusPerRank = 1 }: Policy,
  shapeOf: ShapeOf,
): Vpid[] {
  const ranksOn = ({ vpid }: Machine): number => hosts.get(vpid)?.ranks ?? 0;
  const neededOn = (machine: Machine): number => ranksOn(machine) * cpusPerRank + machine.busy;
  const inUse = machines.filter((machine) => ranksOn(machine) + machine.busy > 0);
  const rivals = [...groupBy(inUse, ({ bootId, vpid }) => bootId ?? vpid).values()].flatMap((onKernel) => [
    ...groupBy(onKernel, ({ topology }) => topology).values(),
  ]);
  return rivals.flatMap((group) => {
    const needed = group.reduce((sum, machine) => sum + neededOn(machine), 0);
    const own = group.filter(ranksOn);
    const isCrowded = (machine: Machine): boolean =>
      needed > shapeOf(machine).cpus.length || neededOn(machine) > Math.ceil(machine.cpuQuota ?? Infinity);
    return own.filter(isCrowded).map(({ vpid }) => vpid);
  });
}

function universeOf(
  { vpids, hosts, hasRoom }: Mapping,
  { lists, policy: { universe } }: PlacementRequest,
): Pick<Placement, 'universeSize' | 'isUniverseOpen'> {
  if (typeof universe === 'number') return { universeSize: universe, isUniverseOpen: false };
  const slots = [...hosts.values()].reduce((sum, host) => sum + host.slots, 0);
  // One slot for each bare name says nothing of how many ranks the hosts will take.
  const isBare = lists.every(
    ({ bare, entries }) => bare === 'one' && entries.every((entry) => entry.slots === undefined),
  );
  const isMisleading = universe === undefined && hasRoom && (isBare || slots <= vpids.length);
  return {
    universeSize: Math.max(vpids.length, slots),
    isUniverseOpen: universe === 'INFINITE' || isMisleading,
  };
}

function attempt(request: PlacementRequest, machines: readonly Machine[]): [Placement, crowded: boolean] {
  const shapeOf = createShapes(request.policy);
  const mapping = map(request, machines, shapeOf);
  const size = mapping.vpids.length;
  const hosts = [...mapping.hosts.values()];
  const slots = [...groupBy(hosts, (host) => host.slots)].map(([count, alike]) => ({
    count,
    vpids: toRanges(alike.map(({ machine }) => machine.vpid)),
  }));
  const placement: Placement = {
    size,
    appSizes: mapping.appSizes,
    layout: compressLayout(mapping.vpids),
    bindings: bind(mapping, withDefaultMapping(request.policy, size, machines), shapeOf),
    oversubscribed: toRanges(oversubscribed(mapping, machines, request.policy, shapeOf)),
    ...universeOf(mapping, request),
    slots,
  };
  return [placement, mapping.crowded];
}

/** Throws a UserError if the ranks do not fit. */
export function place(request: PlacementRequest, machines: readonly Machine[]): Placement {
  return attempt(request, machines)[0];
}

export function slotsByVpid(slots: Placement['slots']): Map<Vpid, number> {
  return new Map(slots.flatMap(({ count, vpids }) => valuesOf(vpids).map((vpid) => [vpid, count])));
}

export function unlessRefused<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch (error) {
    if (isUserError(error)) return undefined;
    throw error;
  }
}

export const whenIdle = (machine: Machine): Machine => ({ ...machine, busy: 0, busyCpus: [], busyGpus: [] });

/** False while busy ranks are in the job's way. True for a job that can never run, which `place` refuses. */
export function fitsNow(request: PlacementRequest, machines: readonly Machine[]): boolean {
  if (machines.every(({ busy }) => busy === 0)) return true;
  const now = unlessRefused(() => attempt(request, machines));
  if (!now) {
    return !unlessRefused(() => place(request, machines.map(whenIdle)));
  }
  const [{ bindings }, crowded] = now;
  return (
    request.policy.oversubscribe === true ||
    !(crowded || takesBusyCpus(bindings, request.policy, machines) || takesBusyGpus(bindings, machines))
  );
}
