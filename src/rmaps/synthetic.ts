// A made-up topology, in hwloc's synthetic form: `package:2 core:4 pu:2`.

import type { Topology } from '../core/topology.ts';
import { UserError } from '../core/user-error.ts';
import { levelNamed } from './policy.ts';
import type { Level } from './request.ts';

/** Linux's own limit. */
const MAX_CPUS = 8192;

export function parseTopology(text: string): Topology {
  const refuse = (why: string): never => {
    throw new UserError(
      `--topology "${text}" ${why}; write one like "package:2 numa:2 l3cache:2 core:4 pu:2"`,
    );
  };
  const counts = new Map<Level, number>();
  for (const word of text.trim().split(/[\s,]+/)) {
    const [, name = '', count] = /^(\w+):([1-9]\d*)$/.exec(word) ?? [];
    const level = levelNamed(/^node$/i.test(name) ? 'numa' : name) ?? refuse(`has a bad part, "${word}"`);
    if (counts.has(level) || counts.has('hwthread') || (counts.has('core') && level !== 'hwthread'))
      refuse(`has "${word}" out of place`);
    counts.set(level, Number(count));
  }
  const product = (factors: number[]): number => factors.reduce((total, factor) => total * factor, 1);
  const cpus = product([...counts.values()]);
  if (cpus > MAX_CPUS) refuse(`has more than ${MAX_CPUS} CPUs`);

  const levels = [...counts.keys()];
  const cpusIn = (level: Level): number | undefined =>
    counts.has(level) ? product([...counts.values()].slice(levels.indexOf(level) + 1)) : undefined;
  const threads = cpusIn('core') ?? 1;
  const inPackage = cpusIn('package') ?? cpus;
  return Array.from({ length: cpus / threads }, (_, core) => ({
    cpus: Array.from({ length: threads }, (_, thread) => core * threads + thread),
    package: Math.floor((core * threads) / inPackage),
    numa: Math.floor((core * threads) / (cpusIn('numa') ?? inPackage)),
    l3cache: Math.floor((core * threads) / (cpusIn('l3cache') ?? inPackage)),
  }));
}
