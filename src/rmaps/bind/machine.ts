// Settles the CPUs and the devices of one host's ranks. The CPUs follow the GPUs, unless the user has chosen the CPUs.

import { defined } from '../../core/assert.ts';
import { contains, formatRanges, parseRanges, toRanges, type Ranges } from '../../core/ranges.ts';
import { UserError, within } from '../../core/user-error.ts';
import type { Binding } from '../../core/world.ts';
import { chooseGpus, describeDevices, gpusOf, sharersOf, type GpuChoice } from '../devices/assign.ts';
import { devicesNamed } from '../devices/named.ts';
import type { MappedHost } from '../map.ts';
import type { DeviceDomains, Machine, Policy } from '../request.ts';
import { bindToDomains } from './domains.ts';
import { bindHost, type HostToBind } from './host.ts';
import { mappedLevel } from './locate.ts';
import { cpusNear, placeFinder, placesByDistance } from './near.ts';
import type { CpuIndexes, Shape } from './shape.ts';

export type HostBinding = Omit<Binding, 'vpids'>;

export const listOf = (cpus: readonly number[]): string => formatRanges(toRanges(cpus));

const threadsOf = (shape: Shape, cpus: CpuIndexes): number[] =>
  cpus.flatMap((cpu) => defined(shape.cpus[cpu]).threads);

/** As in Hydra, the ranks go round the devices, and each gets all the CPUs near its own. */
function bindToDevices(
  { machine, ranks }: MappedHost,
  shape: Shape,
  { name, count }: DeviceDomains,
): number[][] {
  const near = devicesNamed(machine, name).map((device) => threadsOf(shape, cpusNear(shape, device)));
  if (near.length === 0) throw new UserError(`it has no device like ${name}`);
  return Array.from({ length: ranks }, (_, rank) =>
    Array.from({ length: count }, (_, at) => defined(near[(rank * count + at) % near.length])).flat(),
  );
}

function placesOf(host: MappedHost, shape: Shape, policy: Policy, gpus: GpuChoice): HostToBind['near'] {
  const { machine, ranks, sharedSlots } = host;
  const [device] = policy.nearDevice === undefined ? [] : devicesNamed(machine, policy.nearDevice);
  if (gpus.length === 0 && !device) return undefined;
  const placeOf = placeFinder(shape);
  const places = device
    ? placesByDistance(shape, device, ranks, policy.cpusPerRank).map((place) => [place])
    : gpus.map((own) => own.map(placeOf));
  // Where jobs run side by side, the other GPUs keep their share of the cores.
  const others =
    sharedSlots > 0 && !device ? gpusOf(machine).filter((gpu) => !gpus.flat().includes(gpu)) : [];
  const forOthers = others.flatMap((gpu) => new Array<CpuIndexes>(sharersOf(policy)).fill(placeOf(gpu)));
  return { places, reserved: [...places.flat(), ...forOthers] };
}

function chooseCpus(host: MappedHost, shape: Shape, policy: Policy, gpus: GpuChoice): HostBinding['cpus'] {
  const { machine, ranks, sharedSlots } = host;
  const { name, busy: others, busyCpus } = machine;
  const { domains } = policy;
  if (domains) {
    const bound = within(`cannot bind the ranks on ${name}`, () =>
      domains.kind === 'devices'
        ? bindToDevices(host, shape, domains)
        : bindToDomains(shape.topology, ranks, domains),
    );
    return bound.map((cpus) => (cpus ? listOf(cpus) : null));
  }
  const busy = shape.cpus.map(({ threads }) => threads.some((id) => contains(busyCpus, id)));
  const near = placesOf(host, shape, policy, gpus);
  const bound = bindHost({ name, shape, ranks, busy, others, sharedSlots, near }, policy) ?? [];
  return bound.map((cpus) => listOf(threadsOf(shape, cpus)));
}

/** For ranks whose CPUs are settled. */
export function withDevices(
  machine: Machine,
  ranks: number,
  policy: Policy,
  cpus: HostBinding['cpus'],
  chosen?: GpuChoice,
): HostBinding {
  if (!machine.devices) return { cpus };
  const bound = Array.from({ length: ranks }, (_, rank): Ranges => parseRanges(cpus[rank] ?? '') ?? []);
  const devices = describeDevices(
    machine,
    policy,
    chosen ?? chooseGpus(machine, ranks, policy, bound),
    bound,
  );
  return devices ? { cpus, devices } : { cpus };
}

export function bindMachine(host: MappedHost, shape: Shape, policy: Policy): HostBinding {
  const { machine, ranks } = host;
  const gpusLead = !policy.domains && policy.nearDevice === undefined && mappedLevel(policy) === 'node';
  const gpus = gpusLead ? chooseGpus(machine, ranks, policy) : undefined;
  return withDevices(machine, ranks, policy, chooseCpus(host, shape, policy, gpus ?? []), gpus);
}
