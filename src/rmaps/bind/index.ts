// Binds the ranks of every host. Hosts that are alike are worked out once, and share one Binding.

import { defined } from '../../core/assert.ts';
import type { Vpid } from '../../core/ids.ts';
import { groupBy, obtain } from '../../core/keyed.ts';
import { contains, formatRanges, intersect, parseRanges, toRanges } from '../../core/ranges.ts';
import { UserError } from '../../core/user-error.ts';
import type { Binding } from '../../core/world.ts';
import { within } from '../lines.ts';
import type { Mapping } from '../map.ts';
import type { Machine, Pins, Policy } from '../request.ts';
import { bindToDomains } from './domains.ts';
import { bindHost, bindingRuleOf, isExclusive } from './host.ts';
import { pinnedCpus } from './pins.ts';
import type { Shape, ShapeOf } from './shape.ts';

type CpuLists = Binding['cpus'];

const listOf = (cpus: readonly number[]): string => formatRanges(toRanges(cpus));

function pinnedList(slot: string, pins: Pins, shape: Shape, policy: Policy): string {
  const cpus = pinnedCpus(slot, pins, shape.topology, policy.hwthreads);
  const allowed = new Set(shape.cpus.flatMap((cpu) => cpu.threads));
  if (!cpus.every((cpu) => allowed.has(cpu))) throw new UserError('it is outside --cpu-set');
  return listOf(cpus);
}

function pinAll(
  { vpids, hosts }: Mapping,
  pins: Pins,
  policy: Policy,
  shapeOf: ShapeOf,
): Map<Vpid, CpuLists> {
  const lists = new Map([...hosts.keys()].map((vpid) => [vpid, [] as (string | null)[]]));
  const known = new Map<Shape, Map<string, string>>();
  vpids.forEach((vpid, rank) => {
    const { machine } = defined(hosts.get(vpid));
    const shape = shapeOf(machine);
    const slot = defined(pins.slots[rank]);
    const find = (): string =>
      within(`${pins.origin}: rank ${rank} cannot have slot=${slot} on ${machine.name}`, () =>
        pinnedList(slot, pins, shape, policy),
      );
    const onShape = obtain(known, shape, () => new Map<string, string>());
    defined(lists.get(vpid)).push(slot === '' ? null : obtain(onShape, slot, find));
  });
  return lists;
}

function bindAll({ hosts }: Mapping, policy: Policy, shapeOf: ShapeOf): Map<Vpid, CpuLists> {
  const lists = new Map<Vpid, CpuLists>();
  const known = new Map<string, CpuLists>();
  for (const [vpid, { machine, ranks, sharedSlots }] of hosts) {
    if (ranks === 0) continue;
    const shape = shapeOf(machine);
    const { name, busy: others, busyCpus } = machine;
    const find = (): CpuLists => {
      const { domains } = policy;
      if (domains)
        return within(`cannot bind the ranks on ${name}`, () =>
          bindToDomains(shape.topology, ranks, domains).map((cpus) => (cpus ? listOf(cpus) : null)),
        );
      const busy = shape.cpus.map(({ threads }) => threads.some((id) => contains(busyCpus, id)));
      const bound = bindHost({ name, shape, ranks, busy, others, sharedSlots }, policy) ?? [];
      return bound.map((cpus) => listOf(cpus.flatMap((cpu) => defined(shape.cpus[cpu]).threads)));
    };
    lists.set(
      vpid,
      obtain(known, `${shape.id} ${ranks} ${others} ${sharedSlots} ${formatRanges(busyCpus)}`, find),
    );
  }
  return lists;
}

export function bind(mapping: Mapping, policy: Policy, shapeOf: ShapeOf): Binding[] {
  const { pins } = policy;
  const lists = pins ? pinAll(mapping, pins, policy, shapeOf) : bindAll(mapping, policy, shapeOf);
  const keys = new Map<CpuLists, string>();
  const alike = groupBy(lists, ([, cpus]) => obtain(keys, cpus, () => cpus.join(' ')));
  return [...alike.values()]
    .map((hosts) => ({ vpids: toRanges(hosts.map(([vpid]) => vpid)), cpus: defined(hosts[0])[1] }))
    .filter(({ cpus }) => cpus.some(Boolean));
}

/** Whether ranks that are meant to have CPUs to themselves were given another job's. */
export function takesBusyCpus(
  bindings: readonly Binding[],
  policy: Policy,
  machines: readonly Machine[],
): boolean {
  if (!policy.pins && !policy.domains && !isExclusive(bindingRuleOf(policy)?.to)) return false;
  return bindings.some(({ vpids, cpus }) => {
    const taken = defined(parseRanges(cpus.filter(Boolean).join()));
    return machines.some(
      ({ vpid, busyCpus }) => contains(vpids, vpid) && intersect(taken, busyCpus).length > 0,
    );
  });
}
