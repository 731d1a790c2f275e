// Which of a host's GPUs a job's variables allow, and the variables that narrow those down for one rank.

import type { Environment } from '../../core/byte-text.ts';
import { GPU_VARIABLES, INTEL_HIERARCHY, type Gpu, type GpuVendor } from '../../core/devices.ts';

export interface VisibleGpu extends Omit<Gpu, 'uuid' | 'tiles'> {
  /** What names it in its vendor's variable. */
  readonly selector: string;
}

export interface VisibleGpus {
  readonly gpus: readonly VisibleGpu[];
  /** The job's own, which chose them. */
  readonly variables: Environment;
}

const entriesOf = (list: string): string[] => [...new Set(list.split(',').map((entry) => entry.trim()))];

const visible = ({ id, path, cpus, vendor }: Gpu, selector: string): VisibleGpu => ({
  id,
  path,
  cpus,
  vendor,
  selector,
});

function findEntry(counted: readonly Gpu[], entry: string): Gpu | undefined {
  // Intel's 1.0 is a tile of card 1.
  if (/^\d+(\.\d+)*$/.test(entry)) return counted[parseInt(entry)];
  if (!/^(GPU|MIG)-./.test(entry) || !counted[0]) return undefined;
  const named = counted.find(({ uuid }) => uuid?.startsWith(entry));
  // Only the vendor's library knows which card a MIG instance is on, or a UUID that the driver has not published.
  const mayBeHere = entry.startsWith('MIG') || counted.some(({ uuid }) => !uuid);
  return named ?? (mayBeHere ? { id: entry, path: [], cpus: [], vendor: counted[0].vendor } : undefined);
}

/** The libraries stop at the first entry that names nothing. */
function upToGap<Item>(items: readonly (Item | undefined)[]): Item[] {
  const gap = items.indexOf(undefined);
  return items.slice(0, gap < 0 ? undefined : gap) as Item[];
}

function allowedOf(vendor: GpuVendor, gpus: readonly Gpu[], variables: Environment): VisibleGpu[] {
  const list = variables[GPU_VARIABLES[vendor].list];
  const countsTiles = variables[INTEL_HIERARCHY] !== 'COMPOSITE';
  const counted = gpus.flatMap((gpu) => new Array<Gpu>(countsTiles ? (gpu.tiles ?? 1) : 1).fill(gpu));
  const listed =
    list === undefined
      ? gpus.map((gpu, index) => visible(gpu, `${index}`))
      : upToGap(
          entriesOf(list).map((entry) => {
            const gpu = findEntry(counted, entry);
            return gpu && visible(gpu, entry);
          }),
        );
  // Slurm gives every vendor's variable the same list, and means it once.
  const within = GPU_VARIABLES[vendor].within
    .map((name) => variables[name])
    .find((value) => value !== undefined && value !== list);
  return within === undefined ? listed : upToGap(entriesOf(within).map((entry) => listed[parseInt(entry)]));
}

export function visibleGpus(all: readonly Gpu[], variables: Environment): VisibleGpus {
  const vendors = Object.keys(GPU_VARIABLES) as GpuVendor[];
  const vendor = vendors.find((name) => all.some((gpu) => gpu.vendor === name));
  const own = all.filter((gpu) => gpu.vendor === vendor);
  return { gpus: vendor ? allowedOf(vendor, own, variables) : [], variables };
}

/** The library then sees just these GPUs, in this order. */
export function variablesFor(gpus: readonly VisibleGpu[], given: Environment): Environment {
  const vendor = gpus[0]?.vendor;
  if (!vendor) return {};
  const { list, within, order } = GPU_VARIABLES[vendor];
  const variables: Environment = { ...order, [list]: gpus.map(({ selector }) => selector).join() };
  for (const name of within) if (name in given) variables[name] = [...gpus.keys()].join();
  if (vendor === 'intel' && !(list in given)) variables[INTEL_HIERARCHY] = 'COMPOSITE';
  return variables;
}
