// Chooses the CPUs of one host's ranks.

import { defined } from '../../core/assert.ts';
import { obtain } from '../../core/keyed.ts';
import { plural } from '../../core/phrases.ts';
import { UserError } from '../../core/user-error.ts';
import type { BindingRule, Level, Policy } from '../request.ts';
import { inRankOrder, locate, mappedLevel, overlapping } from './locate.ts';
import { shareOut } from './near.ts';
import type { CpuIndexes, Shape } from './shape.ts';

export interface HostToBind {
  readonly name: string;
  readonly shape: Shape;
  readonly ranks: number;
  /** By CPU: whether another job's rank is bound to it. */
  readonly busy: readonly boolean[];
  /** The ranks of other jobs there, bound or not. */
  readonly others: number;
  /** The slots that jobs side by side share there, so that the default shares leave room for them all. */
  readonly sharedSlots: number;
  /** Given if the ranks are to be near devices: the places of each, and those of all who may want a share. */
  readonly near?: {
    readonly places: readonly (readonly CpuIndexes[])[];
    readonly reserved: readonly CpuIndexes[];
  };
}

/** By local rank. Undefined leaves them all unbound. */
type Bound = readonly CpuIndexes[] | undefined;

/** Equal runs of the idle CPUs, spaced evenly so that each package and its memory get their part. */
function equalShares({ shape, ranks, busy, others, sharedSlots }: HostToBind, policy: Policy): Bound {
  const idle = defined(shape.objects('node')[0]).filter((cpu) => !busy[cpu]);
  if (ranks > idle.length || ranks + others > shape.cpus.length) return undefined;
  const sharers = Math.max(ranks + others, sharedSlots);
  const share = Math.max(
    1,
    Math.min(Math.floor(shape.cpus.length / sharers), Math.floor(idle.length / ranks)),
  );
  const shares = Array.from({ length: ranks }, (_, rank) => {
    const first = sharers > ranks ? rank * share : Math.floor((rank * idle.length) / ranks);
    return idle.slice(first, first + share);
  });
  return inRankOrder(shape, shares, policy).flat();
}

function defaultShares(host: HostToBind, policy: Policy): Bound {
  const { near, busy } = host;
  return near ? shareOut(near.places, near.reserved, busy) : equalShares(host, policy);
}

interface Candidate {
  readonly bound: CpuIndexes[];
  readonly overloaded: boolean;
}

/** Gives each rank the `take` least used objects of `level` among those where it was mapped. */
function bindToObjects(host: HostToBind, policy: Policy, level: Level, take: number): Candidate {
  const { shape, ranks, busy } = host;
  const objects = shape.objects(level).map((cpus) => ({
    cpus,
    ranks: 0,
    // Less than one rank of our own, so another job's CPUs are taken last but are no overload.
    others: cpus.filter((cpu) => busy[cpu]).length / (cpus.length + 1),
  }));
  type Target = (typeof objects)[number];
  const loadOf = ({ cpus, ranks, others }: Target): number =>
    ranks + others + (ranks >= cpus.length ? 1e6 : 0);
  const near = new Map<CpuIndexes, Target[]>();
  let overloaded = false;
  const places = host.near?.places.map((own) => own.flat()) ?? locate(shape, ranks, policy, busy).flat();
  const bound = places.map((place) => {
    const targets = obtain(near, place, () => overlapping(objects, place, ({ cpus }) => cpus));
    const cpus: number[] = [];
    for (let taken = 0; taken < take; taken++) {
      const target = targets.reduce((best, next) => (loadOf(next) < loadOf(best) ? next : best));
      target.ranks++;
      if (target.ranks > target.cpus.length) overloaded = true;
      cpus.push(...target.cpus);
    }
    return cpus;
  });
  return { bound, overloaded };
}

function bindInOrder({ shape, ranks }: HostToBind, cpuSet: readonly number[]): Candidate {
  const order = cpuSet.map((wanted) => [shape.cpus.findIndex(({ logical }) => logical === wanted)]);
  const bound = Array.from({ length: ranks }, (_, rank) => defined(order[rank % order.length]));
  return { bound, overloaded: ranks > order.length };
}

/** What was asked for, or what the mapping implies. */
export function bindingRuleOf(policy: Policy): BindingRule | undefined {
  if (policy.bindTo) return policy.bindTo;
  if (policy.cpusPerRank) return { to: 'core', whenOverloaded: 'refuse' };
  const level = mappedLevel(policy);
  return level === 'node' ? undefined : { to: level, whenOverloaded: 'unbind' };
}

/** Whether binding of this kind means CPUs that no other rank uses. */
export const isExclusive = (to: BindingRule['to'] | undefined): boolean =>
  to === 'core' || to === 'hwthread' || to === 'ordered';

function bindByRule(host: HostToBind, policy: Policy, { to, whenOverloaded }: BindingRule): Bound {
  if (to === 'none') return undefined;
  const { cpusPerRank, cpuSet = [], hwthreads, oversubscribe } = policy;
  const level = cpusPerRank ? 'hwthread' : to;
  const { bound, overloaded } =
    level === 'ordered' ? bindInOrder(host, cpuSet) : bindToObjects(host, policy, level, cpusPerRank ?? 1);
  if (!overloaded || whenOverloaded === 'share') return bound;
  if (whenOverloaded === 'unbind') return undefined;
  // Ranks that are bound to a cache or more share its CPUs in any case.
  if (oversubscribe || !isExclusive(level)) return bound;
  const cpus = hwthreads ? 'hardware threads' : 'cores';
  const each = cpusPerRank ? `${cpusPerRank} ${cpus} each` : `${cpus} of their own`;
  const byLevel = mappedLevel(policy) === 'node' ? '' : `, mapped by ${mappedLevel(policy)},`;
  const mapped = host.near ? ', each near its device,' : byLevel;
  throw new UserError(
    `cannot bind ${plural(host.ranks, 'rank')}${mapped} to ${each} on ${host.name}, which has ${host.shape.cpus.length}; ` +
      `add --bind-to ${hwthreads ? 'hwthread' : 'core'}:overload-allowed to share them`,
  );
}

export function bindHost(host: HostToBind, policy: Policy): Bound {
  const rule = bindingRuleOf(policy);
  const bound = rule ? bindByRule(host, policy, rule) : defaultShares(host, policy);
  // Ranks stay inside --cpu-set even when they get no CPUs of their own.
  return (
    bound ?? (policy.cpuSet && new Array<CpuIndexes>(host.ranks).fill(defined(host.shape.objects('node')[0])))
  );
}
