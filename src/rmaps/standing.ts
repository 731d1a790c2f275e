// Requests for daemons that run already: those of a spawn, and those of a job on a DVM.

import { obtain } from '../core/keyed.ts';
import { parseHostOption } from './hosts/mention.ts';
import { narrow } from './hosts/narrow.ts';
import { hostsOf, place } from './index.ts';
import type { AppRequest, HostList, Machine, Placement, PlacementRequest, Policy } from './request.ts';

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
