// Maps a host's ranks to the CPUs that are near devices.

import { defined } from '../../core/assert.ts';
import type { Device } from '../../core/devices.ts';
import { obtain } from '../../core/keyed.ts';
import { contains, formatRanges } from '../../core/ranges.ts';
import type { CpuIndexes, Shape } from './shape.ts';

/** If the job may use none of the CPUs near a device, all of its CPUs are equally good. */
export function cpusNear(shape: Shape, { cpus }: Device): CpuIndexes {
  const all = shape.everyCpu;
  const near = all.filter((cpu) => defined(shape.cpus[cpu]).threads.some((id) => contains(cpus, id)));
  return near.length > 0 ? near : all;
}

/** Devices with the same CPUs get the same array. */
export function placeFinder(shape: Shape): (device: Device) => CpuIndexes {
  const known = new Map<string, CpuIndexes>();
  return (device) => obtain(known, formatRanges(device.cpus), () => cpusNear(shape, device));
}

/** Fills the CPUs near the device, then the other NUMA nodes of their package, and then the rest. */
export function placesByDistance(shape: Shape, device: Device, ranks: number, cpusPerRank = 1): CpuIndexes[] {
  const near = cpusNear(shape, device);
  const packageOf = (cpus: CpuIndexes): number => defined(shape.cpus[defined(cpus[0])]).core.package;
  const distanceOf = (numa: CpuIndexes): number =>
    near.includes(defined(numa[0])) ? 0 : packageOf(numa) === packageOf(near) ? 1 : 2;
  const inOrder = shape.objects('numa').toSorted((a, b) => distanceOf(a) - distanceOf(b));
  const seats = inOrder.flatMap((numa) =>
    new Array<CpuIndexes>(Math.floor(numa.length / cpusPerRank)).fill(numa),
  );
  return Array.from({ length: ranks }, (_, rank) => seats[rank % seats.length] ?? shape.everyCpu);
}

/**
 * Gives each rank an equal share of the idle CPUs in each of its places. `reserved` are the places of all who may
 * want a share, these ranks included. Where there are too few CPUs to go round, the ranks share the whole place.
 */
export function shareOut(
  places: readonly (readonly CpuIndexes[])[],
  reserved: readonly CpuIndexes[],
  busy: readonly boolean[],
): CpuIndexes[] {
  const taken = [...busy];
  const sizes = new Map<CpuIndexes, number>();
  const shareOf = (place: CpuIndexes): number =>
    obtain(sizes, place, () => {
      const rivals = reserved.filter((other) => other === place || other.some((cpu) => place.includes(cpu)));
      return Math.floor(place.length / rivals.length);
    });
  const shares = places.map((): number[] => []);
  const claims = places.flatMap((own, rank) => own.map((place) => ({ place, rank })));
  // Those with the least choice go first.
  for (const { place, rank } of claims.sort((a, b) => a.place.length - b.place.length)) {
    const share = place.filter((cpu) => !taken[cpu]).slice(0, shareOf(place));
    for (const cpu of share) taken[cpu] = true;
    defined(shares[rank]).push(...(share.length > 0 ? share : place));
  }
  return shares;
}
