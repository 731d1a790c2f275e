// Placement: which host runs each rank, and on which CPUs. docs/placement.md states the rules.

import type { HostAddress } from '../core/host.ts';
import type { Vpid } from '../core/ids.ts';
import { obtain } from '../core/keyed.ts';
import { compressLayout } from '../core/layout.ts';
import { toRanges } from '../core/ranges.ts';
import { isUserError } from '../core/user-error.ts';
import { bind, takesBusyCpus } from './bind/index.ts';
import { createShapes } from './bind/shape.ts';
import { parseHostOption } from './hosts/mention.ts';
import { distinctAddresses, narrow } from './hosts/narrow.ts';
import { map } from './map.ts';
import type { AppRequest, HostList, Machine, Placement, PlacementRequest, Policy } from './request.ts';

export type { Machine, Placement, PlacementRequest } from './request.ts';

/** The hosts that need a daemon: distinct, and in the order given. */
export function hostsOf({ lists, apps }: PlacementRequest): HostAddress[] {
  const chosen = new Set(apps.map((app) => lists[app.lists.at(-1)!]!));
  return distinctAddresses([...chosen].flatMap((list) => list.entries));
}

/** Open MPI binds ranks that nobody mapped core by core if there are two, and else package by package. */
function withDefaultMapping(policy: Policy, size: number): Policy {
  const isUnmapped = !policy.mapBy && policy.spread.kind === 'fill' && !policy.cpusPerRank;
  return isUnmapped && policy.bindTo ? { ...policy, mapBy: size > 2 ? 'package' : 'core' } : policy;
}

function attempt(request: PlacementRequest, machines: readonly Machine[]): [Placement, crowded: boolean] {
  const shapeOf = createShapes(request.policy);
  const mapping = map(request, machines, shapeOf);
  const size = mapping.vpids.length;
  const oversubscribed: Vpid[] = [];
  const bySlots = new Map<number, Vpid[]>();
  let universeSize = 0;
  for (const [vpid, { machine, ranks, slots }] of mapping.hosts) {
    const needed = ranks * (request.policy.cpusPerRank ?? 1) + machine.busy;
    if (ranks > 0 && needed > shapeOf(machine).cpus.length) oversubscribed.push(vpid);
    obtain(bySlots, slots, () => []).push(vpid);
    universeSize += slots;
  }
  const placement: Placement = {
    size,
    appSizes: mapping.appSizes,
    layout: compressLayout(mapping.vpids),
    bindings: bind(mapping, withDefaultMapping(request.policy, size), shapeOf),
    oversubscribed: toRanges(oversubscribed),
    universeSize: Math.max(size, universeSize),
    slots: [...bySlots].map(([count, vpids]) => ({ count, vpids: toRanges(vpids) })),
  };
  return [placement, mapping.crowded];
}

/** Throws a UserError if the ranks do not fit. */
export function place(request: PlacementRequest, machines: readonly Machine[]): Placement {
  return attempt(request, machines)[0];
}

/** Places the children of a running job in its free slots. `hosts` is written as for -H. */
export function placeSpawn(
  parent: PlacementRequest,
  apps: readonly { readonly size: number; readonly hosts?: string }[],
  machines: readonly Machine[],
): Placement {
  const isStanding = (index: number): boolean => parent.lists[index]!.standing === true;
  const widest = [
    ...new Set(parent.apps.map(({ lists }) => parent.lists[lists.findLast(isStanding) ?? lists[0]!]!)),
  ];
  // The job's own hosts, each with all the slots that it has in the allocation, hostfile or DVM.
  const chosen = new Set(hostsOf(parent).map(({ name }) => name));
  const entries = widest.flatMap((list) => list.entries).filter(({ address }) => chosen.has(address.name));
  const lists: HostList[] = [{ ...widest[0]!, entries, standing: true }];
  // A rank knows a host by its own name, which need not be the one that it was launched by.
  const named = machines.map((machine) => ({
    ...machine,
    addresses: [...machine.addresses, { name: machine.name }],
  }));
  const everyName = named.flatMap(({ addresses }) => addresses.map((address) => ({ address })));
  const running: HostList = { origin: "the job's hosts", entries: everyName, bare: 'all', standing: true };

  const requests = apps.map(({ size, hosts }): AppRequest => {
    if (!hosts) return { size, lists: [0] };
    const written = parseHostOption('the host key', hosts);
    return { size, lists: [0, lists.push(narrow(written, running)) - 1] };
  });
  const { oversubscribe, noLocal, hwthreads, cpuSet, defaultSlots, bindTo } = parent.policy;
  const inherited = { oversubscribe, noLocal, hwthreads, cpuSet, defaultSlots };
  const policy: Policy = {
    ...inherited,
    spread: { kind: 'fill' },
    bindTo: bindTo?.to === 'none' ? bindTo : undefined,
  };
  return place({ lists, apps: requests, policy }, named);
}

/** The request as it applies to persistent daemons, which were started with the request `dvm`. */
export function onDvm(request: PlacementRequest, dvm: PlacementRequest): PlacementRequest {
  const lists = dvm.apps[0]!.lists.map((index): HostList => ({
    ...dvm.lists[index]!,
    origin: 'the DVM',
    standing: true,
  }));
  const standing = lists.map((_, index) => index);
  const narrowed = new Map<number, number>();
  const apps = request.apps.map((app): AppRequest => {
    const named = app.lists.filter((index) => !request.lists[index]!.implicit);
    const own = named.map((index) =>
      obtain(narrowed, index, () => {
        const list = request.lists[index]!;
        // Only the last list's hosts are used, so only they must be the DVM's.
        return lists.push(index === named.at(-1) ? narrow(list, lists[standing.length - 1]) : list) - 1;
      }),
    );
    return { ...app, lists: [...standing, ...own] };
  });
  const { oversubscribe = dvm.policy.oversubscribe, defaultSlots = dvm.policy.defaultSlots } = request.policy;
  const hwthreads = request.policy.hwthreads || dvm.policy.hwthreads;
  return { lists, apps, policy: { ...request.policy, oversubscribe, defaultSlots, hwthreads } };
}

function unlessRefused<Result>(work: () => Result): Result | undefined {
  try {
    return work();
  } catch (error) {
    if (isUserError(error)) return undefined;
    throw error;
  }
}

/** False while busy ranks are in the job's way. True for a job that can never run, which `place` refuses. */
export function fitsNow(request: PlacementRequest, machines: readonly Machine[]): boolean {
  if (machines.every(({ busy }) => busy === 0)) return true;
  const now = unlessRefused(() => attempt(request, machines));
  if (!now) {
    const idle = machines.map((machine) => ({ ...machine, busy: 0, busyCpus: [] }));
    return !unlessRefused(() => place(request, idle));
  }
  const [{ bindings }, crowded] = now;
  return (
    request.policy.oversubscribe === true || !(crowded || takesBusyCpus(bindings, request.policy, machines))
  );
}
