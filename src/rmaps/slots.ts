// How many ranks each machine has room for, given the lists that name it and the ranks that it has.

import { defined } from '../core/assert.ts';
import { addressKey, type HostAddress } from '../core/host.ts';
import { obtain } from '../core/keyed.ts';
import { MAX_RANKS_PER_HOST } from '../core/limits.ts';
import { UserError } from '../core/user-error.ts';
import type { ShapeOf } from './bind/shape.ts';
import { gpusOf, needsGpus, sharersOf } from './devices/assign.ts';
import type { HostList, Machine, PlacementRequest, Policy } from './request.ts';

/** What one list says of one machine, and how much of that the job has taken. */
interface Tally {
  stated?: number;
  bare: number;
  max: number;
  taken: number;
  /** How many of these slots the job's apps were given to choose from. */
  offered: number;
}

/** The most ranks that a machine may yet take, and who says so. */
export interface Limit {
  readonly ranks: number;
  readonly origin: string;
  /** --oversubscribe does not lift it. */
  readonly isAbsolute: boolean;
}

/** A machine as one app finds it. */
export interface Host {
  readonly machine: Machine;
  /** Its slots in the app's own list. */
  readonly slots: number;
  readonly free: number;
  /** Its slots in the widest list, or among running daemons. */
  readonly wholeSlots: number;
  /** Those of them that are free: where ranks go once `free` is spent. */
  readonly spare: number;
  readonly limit: Limit;
  readonly tallies: readonly Tally[];
  ranks: number;
}

/** The origin of a limit that is a host's number of GPUs. */
export const GPUS = 'its GPUs';

/** How many ranks a host has GPUs for. */
export const ranksForGpus = (gpus: number, policy: Policy): number =>
  Math.floor(gpus / (policy.gpusPerRank ?? 1)) * sharersOf(policy);

export class Slots {
  private readonly byAddress = new Map<string, Machine>();
  private readonly byName = new Map<string, Machine>();
  private readonly resolved = new Map<HostList, (Machine | undefined)[]>();
  private readonly tallied = new Map<HostList, Map<Machine, Tally>>();

  constructor(
    private readonly request: PlacementRequest,
    machines: readonly Machine[],
    private readonly shapeOf: ShapeOf,
    /** The ranks that earlier apps of the job have there. */
    private readonly placedOn: (machine: Machine) => number,
  ) {
    for (const machine of machines) {
      for (const address of machine.addresses) {
        this.byAddress.set(addressKey(address), machine);
        this.byName.set(address.name, machine);
      }
    }
  }

  /** An allocation names a host plainly, where the hostfile within it may add a user or a port. */
  private machineAt(address: HostAddress): Machine | undefined {
    const isPlain = address.user === undefined && address.port === undefined;
    return this.byAddress.get(addressKey(address)) ?? (isPlain ? this.byName.get(address.name) : undefined);
  }

  /** The machine of each entry; undefined where there is no daemon. */
  machinesOf(list: HostList): (Machine | undefined)[] {
    const found = new Map<HostAddress, Machine | undefined>();
    return obtain(this.resolved, list, () =>
      list.entries.map(({ address }) => obtain(found, address, () => this.machineAt(address))),
    );
  }

  private tally(list: HostList): Map<Machine, Tally> {
    const tallies = new Map<Machine, Tally>();
    this.machinesOf(list).forEach((machine, index) => {
      if (!machine) return;
      const { slots, maxSlots = Infinity } = defined(list.entries[index]);
      const tally = obtain(tallies, machine, (): Tally => ({ bare: 0, max: 0, taken: 0, offered: 0 }));
      if (slots === undefined) tally.bare++;
      else tally.stated = (tally.stated ?? 0) + slots;
      tally.max += maxSlots;
    });
    return tallies;
  }

  private talliesOf(list: HostList): Map<Machine, Tally> {
    return obtain(this.tallied, list, () => this.tally(list));
  }

  /** Goes from the widest list to the app's own. Each may change the count, and set a limit. */
  private hostOf(machine: Machine, lists: readonly HostList[]): Host {
    const { policy } = this.request;
    const { oversubscribe, defaultSlots = 'hwthread', cpusPerRank, spread, pins, goesRoundAgain } = policy;
    const shape = this.shapeOf(machine);
    const tallies = lists.map(
      (list) => this.talliesOf(list).get(machine) ?? { bare: 1, max: Infinity, taken: 0, offered: 0 },
    );
    // No list can offer more ranks of several CPUs than the CPUs allow.
    const forCpus = cpusPerRank ? Math.max(1, Math.floor(shape.cpus.length / cpusPerRank)) : Infinity;
    const forGpus = needsGpus(policy) ? ranksForGpus(gpusOf(machine).length, policy) : Infinity;
    const mostSlots = Math.min(forCpus, forGpus);
    // One rank for each line is all that a sequence asks, so its counts do not matter.
    const mayEnforce = !oversubscribe && (spread.kind !== 'seq' || pins !== undefined);
    let slots = typeof defaultSlots === 'number' ? defaultSlots : shape.objects(defaultSlots).length;
    let free = 0;
    let spare = 0;
    let wholeSlots = 0;
    let ceiling = Infinity;
    let limit: Limit = {
      ranks: MAX_RANKS_PER_HOST - machine.busy,
      origin: 'the limit for one host',
      isAbsolute: true,
    };
    const tighten = (ranks: number, origin: string, isAbsolute: boolean): void => {
      if (ranks < limit.ranks) limit = { ranks: Math.max(0, ranks), origin, isAbsolute };
    };

    lists.forEach((list, depth) => {
      const { stated, bare, max, taken } = defined(tallies[depth]);
      const isWhole = depth === 0 || list.alreadyLaunched;
      const used = taken + (isWhole ? machine.busy : 0);
      const hasCount = stated !== undefined || bare > 1 || list.bare === 'one';
      if (max < Infinity) tighten(max - used, `max_slots in ${list.origin}`, true);
      if (!hasCount && !isWhole) return;
      if (hasCount) slots = Math.min((stated ?? 0) + bare, list.insists ? Infinity : ceiling);
      const isStated = hasCount ? stated !== undefined : typeof defaultSlots === 'number';
      if (isStated) ceiling = Math.min(ceiling, slots);
      if (mayEnforce && ((isStated && !goesRoundAgain) || oversubscribe === false))
        tighten(slots - used, list.origin, false);
      free = Math.min(slots, forCpus) - used;
      if (isWhole) {
        spare = free;
        wholeSlots = slots;
      }
    });
    if (forGpus < Infinity) {
      const idle = gpusOf(machine).filter(({ id }) => !machine.busyGpus?.includes(id));
      const room = ranksForGpus(idle.length, policy) - this.placedOn(machine);
      free = Math.min(free, room);
      spare = Math.min(spare, room);
      // With --oversubscribe ranks share GPUs, if there are any.
      if (!oversubscribe || forGpus === 0) tighten(room, GPUS, forGpus === 0);
    }
    spare = Math.min(spare, limit.ranks);
    free = Math.min(free, machine.busy > 0 ? spare : limit.ranks);
    return { machine, slots: Math.min(slots, mostSlots), free, wholeSlots, spare, limit, tallies, ranks: 0 };
  }

  /** The hosts that an app may use, in order. */
  hostsFor(indexes: readonly number[]): Host[] {
    const lists = indexes.map((index) => defined(this.request.lists[index]));
    const own = defined(lists.at(-1));
    const { skipsDeadHosts, pins } = this.request.policy;
    // A rankfile leaves a rank no other host to go to.
    const mayPassOver = own.alreadyLaunched || (skipsDeadHosts && !pins);
    const lost = mayPassOver ? undefined : own.entries[this.machinesOf(own).indexOf(undefined)];
    if (lost) throw new UserError(`${own.origin} names ${lost.address.name}, which has no daemon`);
    const machines = [...this.talliesOf(own).keys()];
    const usable = machines.filter(({ isLocal }) => !(isLocal && this.request.policy.noLocal));
    if (usable.length === 0)
      throw new UserError(machines.length > 0 ? '--nolocal leaves no host to run on' : 'no host is left');
    return usable.map((machine) => this.hostOf(machine, lists));
  }
}
