// The CPUs that a rankfile's `slot=` names: `1-2` (cores), `0:0,1` (package:cores), `0:1:0` (and thread).

import { defined } from '../../core/assert.ts';
import { groupBy } from '../../core/keyed.ts';
import { contains, parseRanges, subtract, toRanges, type Ranges } from '../../core/ranges.ts';
import type { Topology } from '../../core/topology.ts';
import { UserError } from '../../core/user-error.ts';
import type { Pins } from '../request.ts';
import { cpusOf } from './shape.ts';

/** Paths from the outermost object in. `*` is every object. */
type SlotList = readonly (readonly (Ranges | '*')[])[];

export function parseSlotList(text: string, numbering: Pins['numbering']): SlotList {
  // A new path starts at ";", or at a comma that has a colon on either side: `0:0,1,1:0-2`.
  return text.split(/;|,(?=[^,;]*:)(?<=:[^;]*)/).map((path) => {
    const steps = path.split(':').map((step) => (step === '*' ? step : parseRanges(step)));
    if (steps.length > (numbering === 'logical' ? 3 : 1) || steps.includes(undefined))
      throw new UserError(`slot=${text} is not a list like 1-2${numbering === 'logical' ? ' or 0:0,1' : ''}`);
    return steps as (Ranges | '*')[];
  });
}

function choose<Item>(items: readonly Item[], step: Ranges | '*', kind: string): readonly Item[] {
  if (step === '*') return items;
  if (defined(step.at(-1))[1] >= items.length)
    throw new UserError(`there is no ${kind} ${defined(step.at(-1))[1]}, only 0-${items.length - 1}`);
  return items.filter((_, index) => contains(step, index));
}

/** The kernel's numbers for the CPUs that `text` names on a host. */
export function pinnedCpus(
  text: string,
  { numbering }: Pins,
  topology: Topology,
  hwthreads = false,
): number[] {
  return parseSlotList(text, numbering).flatMap(([first, cores, threads = '*']) => {
    const all = cpusOf(topology, hwthreads || numbering === 'exact');
    if (numbering !== 'logical' && first !== '*') {
      const absent = subtract(defined(first), toRanges(all.flatMap((cpu) => cpu.threads)))[0];
      if (absent) throw new UserError(`CPU ${absent[0]} is not one that the job may use`);
      return all.flatMap((cpu) =>
        cpu.threads.some((id) => contains(defined(first), id)) ? cpu.threads : [],
      );
    }
    if (!cores)
      return choose(all, defined(first), hwthreads ? 'hardware thread' : 'core').flatMap(
        (cpu) => cpu.threads,
      );
    const packages = [...groupBy(topology, (core) => core.package).values()];
    return choose(packages, defined(first), 'package')
      .flatMap((inPackage) => choose(inPackage, cores, 'core'))
      .flatMap((core) => choose(core.cpus, threads, 'hardware thread'));
  });
}
