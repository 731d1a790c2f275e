// Gives the ranks of one host their GPUs and their adapters. All CPUs here are the kernel's numbers.

import { defined } from '../../core/assert.ts';
import type { Adapter, Device, RankDevices } from '../../core/devices.ts';
import { countOf, intersect, type Ranges } from '../../core/ranges.ts';
import type { Machine, Policy } from '../request.ts';
import { variablesFor, type VisibleGpu } from './visible.ts';

/** By local rank. */
export type GpuChoice = readonly (readonly VisibleGpu[])[];

/** Whether the job was promised GPUs, so that too few is a refusal. */
export const needsGpus = ({ gpusPerRank, spread }: Policy): boolean =>
  gpusPerRank !== undefined || (spread.kind === 'ppr' && spread.per === 'gpu');

const usesGpus = (policy: Policy): boolean => needsGpus(policy) || policy.showsAllGpus === true;

export const usesDevices = (policy: Policy): boolean =>
  usesGpus(policy) || policy.nearDevice !== undefined || policy.domains?.kind === 'devices';

/** How many ranks in a row have the same GPUs. */
export const sharersOf = ({ spread }: Policy): number =>
  spread.kind === 'ppr' && spread.per === 'gpu' ? spread.count : 1;

export const gpusOf = ({ devices }: Machine): readonly VisibleGpu[] => devices?.gpus ?? [];

/** The item whose first score is highest; later scores break ties, and then the order of the items. */
function best<Item>(items: readonly Item[], scoresOf: (item: Item) => number[]): Item {
  const scored = items.map((item) => ({ item, scores: scoresOf(item) }));
  return scored.reduce((winner, next) => {
    const at = next.scores.findIndex((score, index) => score !== winner.scores[index]);
    return at >= 0 && defined(next.scores[at]) > defined(winner.scores[at]) ? next : winner;
  }).item;
}

const sharedCpus = ({ cpus }: Device, others: Ranges): number => countOf(intersect(cpus, others));
const sharedBridges = (a: Device, b: Device): number =>
  a.path.filter((step, at) => step === b.path[at]).length;

/** Takes the least used GPUs first. `bound` has each rank's CPUs, if the user has chosen those. */
export function chooseGpus(
  machine: Machine,
  ranks: number,
  policy: Policy,
  bound?: readonly Ranges[],
): GpuChoice {
  const all = gpusOf(machine);
  if (!usesGpus(policy) || all.length === 0) return [];
  const uses = new Map(all.map((gpu) => [gpu, Number(machine.busyGpus?.includes(gpu.id) ?? false)]));
  const takeFor = (rank: number): VisibleGpu[] => {
    const own: VisibleGpu[] = [];
    while (own.length < (policy.gpusPerRank ?? 1)) {
      // A rank that is shown all GPUs finds its own by counting, so they go in order.
      const near = policy.showsAllGpus ? [] : (own[0]?.cpus ?? bound?.[rank] ?? []);
      const gpu = best(
        all.filter((other) => !own.includes(other)),
        (other) => [-defined(uses.get(other)), sharedCpus(other, near)],
      );
      uses.set(gpu, defined(uses.get(gpu)) + 1);
      own.push(gpu);
    }
    return own;
  };
  const chosen: VisibleGpu[][] = [];
  for (let rank = 0; rank < ranks; rank++)
    chosen.push(rank % sharersOf(policy) === 0 ? takeFor(rank) : defined(chosen.at(-1)));
  return chosen;
}

/** The nearest to a rank's GPU, or else to its CPUs. Ranks take turns among those that are equally near. */
function adapterChooser(all: readonly Adapter[]): (cpus: Ranges, gpu?: Device) => string | undefined {
  const rdma = all.filter(({ isRdma }) => isRdma);
  const usable = rdma.some(({ isUp }) => isUp) ? rdma.filter(({ isUp }) => isUp) : rdma;
  const uses = new Map(usable.map((adapter) => [adapter, 0]));
  return (cpus, gpu) => {
    if (usable.length === 0) return undefined;
    const adapter = best(usable, (other) => [
      gpu ? sharedBridges(other, gpu) : 0,
      sharedCpus(other, gpu?.cpus ?? []),
      sharedCpus(other, cpus),
      -defined(uses.get(other)),
    ]);
    uses.set(adapter, defined(uses.get(adapter)) + 1);
    return adapter.name;
  };
}

/** By local rank; undefined if no rank is given anything. `bound` is empty for a rank that is not bound. */
export function describeDevices(
  machine: Machine,
  policy: Policy,
  gpus: GpuChoice,
  bound: readonly Ranges[],
): RankDevices[] | undefined {
  const { adapters = [], variables = {} } = machine.devices ?? {};
  const nearestAdapter = adapterChooser(adapters);
  // The job's own come first, so that GPU i is that of local rank i even beside another job.
  const all = [...new Set([...gpus.flat(), ...gpusOf(machine)])];
  const devices = bound.map((cpus, rank): RankDevices => {
    const own = gpus[rank] ?? [];
    return {
      gpus: own.map(({ id }) => id),
      nic: nearestAdapter(cpus, own[0]),
      variables: variablesFor(policy.showsAllGpus ? all : own, variables),
    };
  });
  return devices.some(({ gpus: own, nic }) => own.length > 0 || nic) ? devices : undefined;
}
