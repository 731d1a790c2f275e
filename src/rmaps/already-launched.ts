// Requests for daemons that run already: those of a spawn, and those of a job on a DVM.

import { defined } from '../core/assert.ts';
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
  const isAlreadyLaunched = (index: number): boolean => defined(parent.lists[index]).alreadyLaunched === true;
  const widest = [
    ...new Set(
      parent.apps.map(({ lists }) =>
        defined(parent.lists[lists.findLast(isAlreadyLaunched) ?? defined(lists[0])]),
      ),
    ),
  ];
  // The job's own hosts, each with all the slots that it has in the allocation, hostfile or DVM.
  const chosen = new Set(hostsOf(parent).map(({ name }) => name));
  const entries = widest.flatMap((list) => list.entries).filter(({ address }) => chosen.has(address.name));
  const lists: HostList[] = [{ ...defined(widest[0]), entries, alreadyLaunched: true }];
  // A rank knows a host by its own name, which need not be the one that it was launched by.
  const named = machines.map((machine) => ({
    ...machine,
    addresses: [...machine.addresses, { name: machine.name }],
  }));
  const everyName = named.flatMap(({ addresses }) => addresses.map((address) => ({ address })));
  const running: HostList = {
    origin: "the job's hosts",
    entries: everyName,
    bare: 'all',
    alreadyLaunched: true,
  };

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
  const lists = defined(dvm.apps[0]).lists.map((index): HostList => ({
    ...defined(dvm.lists[index]),
    origin: 'the DVM',
    alreadyLaunched: true,
  }));
  const alreadyLaunched = lists.map((_, index) => index);
  const narrowed = new Map<number, number>();
  const apps = request.apps.map((app): AppRequest => {
    const named = app.lists.filter((index) => !defined(request.lists[index]).implicit);
    const own = named.map((index) =>
      obtain(narrowed, index, () => {
        const list = defined(request.lists[index]);
        // Only the last list's hosts are used, so only they must be the DVM's.
        return (
          lists.push(index === named.at(-1) ? narrow(list, lists[alreadyLaunched.length - 1]) : list) - 1
        );
      }),
    );
    return { ...app, lists: [...alreadyLaunched, ...own] };
  });
  const { oversubscribe = dvm.policy.oversubscribe, defaultSlots = dvm.policy.defaultSlots } = request.policy;
  const hwthreads = request.policy.hwthreads || dvm.policy.hwthreads;
  return { lists, apps, policy: { ...request.policy, oversubscribe, defaultSlots, hwthreads } };
}
