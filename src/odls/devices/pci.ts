// Where a device is: its place in the PCI tree, and the CPUs nearest to it.

import type { Device } from '../../core/devices.ts';
import { parseRanges } from '../../core/ranges.ts';
import type { Sysfs } from '../sysfs.ts';

const ADDRESS = /^[\da-f]{4,}:[\da-f]{2}:[\da-f]{2}\.\d$/;
const ROOT = /^pci[\da-f]{4,}:[\da-f]{2}$/;

export const pciFolder = (address: string): string => `/sys/bus/pci/devices/${address}`;

/** `link` leads to the device, or to one below it. Undefined if that is on no PCI bus. */
export function locateDevice(sysfs: Sysfs, link: string): Device | undefined {
  const steps = sysfs.realPath(link).split('/');
  const path = steps.filter((step) => ROOT.test(step) || ADDRESS.test(step));
  const id = path.pop();
  if (id === undefined) return undefined;
  return { id, path, cpus: parseRanges(sysfs.read(`${pciFolder(id)}/local_cpulist`)) ?? [] };
}

export const nowhere = (id: string): Device => ({ id, path: [], cpus: [] });

/** mlx5_2 comes before mlx5_10. */
const compareNames = (a: string, b: string): number => a.length - b.length || (a < b ? -1 : 1);

export const inNameOrder = (names: readonly string[]): string[] => names.toSorted(compareNames);

export const byAddress = (a: Device, b: Device): number => compareNames(a.id, b.id);
