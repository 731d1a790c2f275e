// Binds the ranks of every host. Hosts that are alike are worked out once, and share one Binding.

import { defined } from '../../core/assert.ts';
import type { Vpid } from '../../core/ids.ts';
import { groupBy, obtain } from '../../core/keyed.ts';
import { contains, intersect, parseRanges, toRanges } from '../../core/ranges.ts';
import { UserError, within } from '../../core/user-error.ts';
import { bindingOn, type Binding } from '../../core/world.ts';
import type { Mapping } from '../map.ts';
import type { Machine, Pins, Policy } from '../request.ts';
import { bindingRuleOf, isExclusive } from './host.ts';
import { bindMachine, listOf, withDevices, type HostBinding } from './machine.ts';
import { pinnedCpus } from './pins.ts';
import type { Shape, ShapeOf } from './shape.ts';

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
): Map<Vpid, HostBinding> {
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
  return new Map(
    [...lists].map(([vpid, cpus]) => [
      vpid,
      withDevices(defined(hosts.get(vpid)).machine, cpus.length, policy, cpus),
    ]),
  );
}

function bindAll({ hosts }: Mapping, policy: Policy, shapeOf: ShapeOf): Map<Vpid, HostBinding> {
  const bindings = new Map<Vpid, HostBinding>();
  const known = new Map<string, HostBinding>();
  for (const [vpid, host] of hosts) {
    const { machine, ranks, sharedSlots } = host;
    if (ranks === 0) continue;
    const shape = shapeOf(machine);
    const { busy, busyCpus, busyGpus, devices } = machine;
    const likeness = JSON.stringify([shape.id, ranks, sharedSlots, busy, busyCpus, busyGpus, devices]);
    bindings.set(
      vpid,
      obtain(known, likeness, () => bindMachine(host, shape, policy)),
    );
  }
  return bindings;
}

export function bind(mapping: Mapping, policy: Policy, shapeOf: ShapeOf): Binding[] {
  const { pins } = policy;
  const bindings = pins ? pinAll(mapping, pins, policy, shapeOf) : bindAll(mapping, policy, shapeOf);
  const keys = new Map<HostBinding, string>();
  const alike = groupBy(bindings, ([, binding]) => obtain(keys, binding, () => JSON.stringify(binding)));
  return [...alike.values()]
    .map((hosts) => ({ vpids: toRanges(hosts.map(([vpid]) => vpid)), ...defined(hosts[0])[1] }))
    .filter(({ cpus, devices }) => devices || cpus.some(Boolean));
}

export function takesBusyGpus(bindings: readonly Binding[], machines: readonly Machine[]): boolean {
  return machines.some(
    ({ vpid, busyGpus = [] }) =>
      busyGpus.length > 0 &&
      bindingOn({ bindings }, vpid).devices?.some(({ gpus }) => gpus.some((id) => busyGpus.includes(id))),
  );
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
