// A host's topology as placement sees it: a row of CPUs, which are cores or hardware threads, and the
// objects that hold them. Like hosts share one Shape, so that work on it is done once.

import { defined } from '../../core/assert.ts';
import { groupBy, obtain } from '../../core/keyed.ts';
import type { Core, Topology } from '../../core/topology.ts';
import { UserError } from '../../core/user-error.ts';
import type { Level, Machine, Policy } from '../request.ts';

/** Indexes into a shape's `cpus`. */
export type CpuIndexes = readonly number[];

export interface Cpu {
  /** Its place among all the host's CPUs, which is how --cpu-set and rankfiles count. */
  readonly logical: number;
  /** The kernel's numbers. */
  readonly threads: readonly number[];
  readonly core: Core;
}

export function cpusOf(topology: Topology, hwthreads = false): Cpu[] {
  return topology
    .flatMap((core) =>
      (hwthreads ? core.cpus.map((cpu) => [cpu]) : [core.cpus]).map((threads) => ({ threads, core })),
    )
    .map((cpu, logical) => ({ ...cpu, logical }));
}

function holderOf(cpu: Cpu, level: Level): unknown {
  if (level === 'node') return 0;
  if (level === 'hwthread') return cpu;
  return level === 'core' ? cpu.core : cpu.core[level];
}

export class Shape {
  /** Those that the job may use. */
  readonly cpus: readonly Cpu[];
  private readonly levels = new Map<Level, CpuIndexes[]>();

  constructor(
    readonly id: number,
    readonly topology: Topology,
    host: string,
    { hwthreads, cpuSet }: Policy,
  ) {
    const all = cpusOf(topology, hwthreads);
    const absent = cpuSet?.find((logical) => logical >= all.length);
    if (absent !== undefined) {
      const kind = hwthreads ? 'hardware threads' : 'cores';
      throw new UserError(`--cpu-set names CPU ${absent}, but ${host} has only ${kind} 0-${all.length - 1}`);
    }
    const chosen = cpuSet && new Set(cpuSet);
    this.cpus = all.filter(({ logical }) => chosen?.has(logical) ?? true);
  }

  get everyCpu(): CpuIndexes {
    return defined(this.objects('node')[0]);
  }

  objects(level: Level): readonly CpuIndexes[] {
    return obtain(this.levels, level, () => [
      ...groupBy(this.cpus.keys(), (index) => holderOf(defined(this.cpus[index]), level)).values(),
    ]);
  }
}

function isSameCore(a: Core, b: Core): boolean {
  if (a.package !== b.package || a.numa !== b.numa || a.l3cache !== b.l3cache) return false;
  return a.cpus.length === b.cpus.length && a.cpus.every((cpu, index) => cpu === b.cpus[index]);
}

export type ShapeOf = (machine: Machine) => Shape;

export function createShapes(policy: Policy): ShapeOf {
  const byTopology = new Map<Topology, Shape>();
  // Under a scheduler every host may be allowed other CPUs, so a lookup must not try them all.
  const byDigest = new Map<number, Shape[]>();
  let count = 0;
  return ({ topology, name }) => {
    let shape = byTopology.get(topology);
    if (shape) return shape;
    const digest = topology.reduce((sum, core) => (Math.imul(sum, 31) + defined(core.cpus[0]) + 1) | 0, 0);
    const alike = obtain(byDigest, digest, () => []);
    shape = alike.find(
      ({ topology: known }) =>
        known.length === topology.length &&
        known.every((core, index) => isSameCore(core, defined(topology[index]))),
    );
    if (!shape) {
      shape = new Shape(count, topology, name, policy);
      count++;
      alike.push(shape);
    }
    byTopology.set(topology, shape);
    return shape;
  };
}
