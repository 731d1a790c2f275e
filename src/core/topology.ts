import { obtain } from './keyed.ts';

/** A core, with the objects that hold it. Each kind of object is numbered from 0, in the order of its cores. */
export interface Core {
  /** The kernel's numbers for its hardware threads. */
  readonly cpus: readonly number[];
  readonly package: number;
  readonly numa: number;
  readonly l3cache: number;
}

/** The cores of a host that its daemon is allowed to use, package by package. */
export type Topology = readonly Core[];

/** Gives each distinct key the next number from 0. */
export function numbering(): (key: unknown) => number {
  const numbers = new Map<unknown, number>();
  return (key) => obtain(numbers, key, () => numbers.size);
}

/** Each core comes with anything that tells its holders apart. */
export function numberHolders(
  cores: readonly (Pick<Core, 'cpus'> & Record<'package' | 'numa' | 'l3cache', unknown>)[],
): Topology {
  const [inPackage, numa, l3cache] = [numbering(), numbering(), numbering()];
  return cores.map((core) => ({
    cpus: core.cpus,
    package: inPackage(core.package),
    numa: numa(core.numa),
    l3cache: l3cache(core.l3cache),
  }));
}
