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
