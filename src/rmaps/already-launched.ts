// Requests for daemons that run already: those of a spawn, and those of a job on a DVM.

import { defined } from '../core/assert.ts';
import type { ByteText } from '../core/byte-text.ts';
import { obtain } from '../core/keyed.ts';
import type { SpawnPlacement } from '../core/pmi-runtime.ts';
import { UserError, within } from '../core/user-error.ts';
import { readHostfile } from './hosts/hostfile.ts';
import { parseHostOption } from './hosts/mention.ts';
import { narrow } from './hosts/narrow.ts';
import { hostsOf, place } from './index.ts';
import { parseBindTo, parseMapBy } from './policy.ts';
import type { AppRequest, HostList, Machine, Placement, PlacementRequest, Policy } from './request.ts';

/** Returns the list's index. */
function addList(lists: HostList[], list: HostList): number {
  lists.push(list);
  return lists.length - 1;
}

/** The parent's policy, changed by the spawn's keys. A world has one policy, so the first app that has a key decides. */
function policyOfSpawn(parent: Policy, apps: readonly SpawnPlacement[]): Policy {
  const mapByText = apps.find((app) => app.mapBy)?.mapBy;
  const bindToText = apps.find((app) => app.bindTo)?.bindTo;
  const asked = mapByText ? within('the map_by key', () => parseMapBy(mapByText)) : {};
  if (asked.file !== undefined)
    throw new UserError('the map_by key cannot name a file; use the hostfile key');
  const bindTo = bindToText ? within('the bind_to key', () => parseBindTo(bindToText)) : undefined;
  const { oversubscribe, noLocal, hwthreads, cpuSet, defaultSlots, goesRoundAgain, gpusPerRank } = parent;
  // A pattern or a file counts out the ranks of the first world, and has nothing left for the children.
  const isInherited = !mapByText && ['node', 'span', 'cycle'].includes(parent.spread.kind);
  return {
    spread: isInherited ? parent.spread : { kind: 'fill' },
    oversubscribe,
    noLocal,
    hwthreads,
    cpuSet,
    defaultSlots,
    goesRoundAgain,
    gpusPerRank,
    ...asked,
    bindTo: bindTo ?? (parent.bindTo?.to === 'none' ? parent.bindTo : undefined),
  };
}

/** Places the children of a running job in its free slots. A hostfile is looked for from its app's `cwd`. */
export function placeSpawn(
  parent: PlacementRequest,
  apps: readonly (SpawnPlacement & { readonly size: number; readonly cwd: ByteText })[],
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

  const requests = apps.map(({ size, hosts, hostfile, cwd }): AppRequest => {
    const written = [
      hostfile && readHostfile(cwd, hostfile),
      hosts && parseHostOption('the host key', hosts),
    ];
    const own = written.flatMap((list) => (list ? addList(lists, narrow(list, running)) : []));
    return { size, lists: [0, ...own] };
  });
  return place({ lists, apps: requests, policy: policyOfSpawn(parent.policy, apps) }, named);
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
        return addList(
          lists,
          index === named.at(-1) ? narrow(list, lists[alreadyLaunched.length - 1]) : list,
        );
      }),
    );
    return { ...app, lists: [...alreadyLaunched, ...own] };
  });
  const { oversubscribe = dvm.policy.oversubscribe, defaultSlots = dvm.policy.defaultSlots } = request.policy;
  const hwthreads = request.policy.hwthreads || dvm.policy.hwthreads;
  // Its slots are shared with other jobs, so they are limits under any reading.
  return {
    lists,
    apps,
    policy: { ...request.policy, oversubscribe, defaultSlots, hwthreads, goesRoundAgain: false },
  };
}
