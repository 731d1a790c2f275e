// How many ranks each machine has room for, given the lists that name it and the ranks that it has.

import { addressKey, type HostAddress } from '../core/host.ts';
import { MAX_RANKS_PER_HOST } from '../core/limits.ts';
import { UserError } from '../core/user-error.ts';
import type { ShapeOf } from './bind/shape.ts';
import type { HostList, Machine, PlacementRequest } from './request.ts';

/** What one list says of one machine, and how much of that the job has taken. */
export interface Tally {
  stated?: number;
  bare: number;
  max: number;
  taken: number;
}

/** A machine as one app finds it. Each count is of ranks that it may yet take. */
export interface Host {
  readonly machine: Machine;
  /** Its slots, were it idle. */
  readonly slots: number;
  readonly free: number;
  /** The free slots of the widest list, or of the running daemons: where ranks go when `free` is spent. */
  readonly spare: number;
  /** The most that is allowed. */
  readonly limit: number;
  /** The list that sets `limit`. */
  readonly limitedBy: string;
  /** Its slots in the widest list, or among running daemons. */
  readonly wholeSlots: number;
  readonly tallies: readonly Tally[];
  ranks: number;
}

export class Slots {
  private readonly byAddress = new Map<string, Machine>();
  private readonly byName = new Map<string, Machine>();
  private readonly tallied = new Map<HostList, Map<Machine, Tally>>();

  constructor(
    private readonly request: PlacementRequest,
    machines: readonly Machine[],
    private readonly shapeOf: ShapeOf,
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
  machinesOf({ entries }: HostList): (Machine | undefined)[] {
    let [previous, machine]: [HostAddress?, Machine?] = [];
    return entries.map(({ address }) => {
      if (address !== previous) [previous, machine] = [address, this.machineAt(address)];
      return machine;
    });
  }

  private talliesOf(list: HostList): Map<Machine, Tally> {
    let tallies = this.tallied.get(list);
    if (tallies) return tallies;
    this.tallied.set(list, (tallies = new Map<Machine, Tally>()));
    this.machinesOf(list).forEach((machine, index) => {
      if (!machine) return;
      const { slots, maxSlots = Infinity } = list.entries[index]!;
      const tally = tallies.get(machine) ?? tallies.set(machine, { bare: 0, max: 0, taken: 0 }).get(machine)!;
      if (slots === undefined) tally.bare++;
      else tally.stated = (tally.stated ?? 0) + slots;
      tally.max += maxSlots;
    });
    return tallies;
  }

  private hostOf(machine: Machine, lists: readonly HostList[]): Host {
    const { oversubscribe, defaultSlots = 'hwthread', cpusPerRank, spread } = this.request.policy;
    const shape = this.shapeOf(machine);
    const tallies = lists.map(
      (list) => this.talliesOf(list).get(machine) ?? { bare: 1, max: Infinity, taken: 0 },
    );
    // No list can offer more ranks of several CPUs than the CPUs allow.
    const mostSlots = cpusPerRank ? Math.max(1, Math.floor(shape.cpus.length / cpusPerRank)) : Infinity;
    let slots = typeof defaultSlots === 'number' ? defaultSlots : shape.objects(defaultSlots).length;
    let [free, spare, wholeSlots, ceiling] = [Infinity, Infinity, 0, Infinity];
    let [limit, limitedBy] = [MAX_RANKS_PER_HOST - machine.busy, 'the most that one host can run'];

    lists.forEach((list, depth) => {
      const { stated, bare, max, taken } = tallies[depth]!;
      const isWhole = depth === 0 || list.standing;
      const used = taken + (isWhole ? machine.busy : 0);
      const counts = stated !== undefined || bare > 1 || list.bare === 'one';
      if (counts) slots = Math.min((stated ?? 0) + bare, ceiling);
      if (stated !== undefined) ceiling = slots;
      if (counts || isWhole) free = Math.min(slots, mostSlots) - used;
      if (isWhole) [spare, wholeSlots] = [free, slots];

      // One rank for each line is all that a sequence asks, so its counts do not matter.
      const isStated = stated !== undefined || (depth === 0 && !counts && typeof defaultSlots === 'number');
      const enforced = oversubscribe === undefined ? isStated : !oversubscribe && (counts || isWhole);
      const exempt = spread.kind === 'seq' && !this.request.policy.pins;
      const allowed = Math.min(max, enforced && !exempt ? slots : Infinity) - used;
      if (allowed < limit)
        [limit, limitedBy] = [allowed, max - used === allowed ? `max_slots in ${list.origin}` : list.origin];
    });
    limit = Math.max(0, limit);
    spare = Math.min(spare, limit);
    free = Math.min(free, machine.busy > 0 ? spare : limit);
    return {
      machine,
      slots: Math.min(slots, mostSlots),
      free,
      spare,
      limit,
      limitedBy,
      wholeSlots,
      tallies,
      ranks: 0,
    };
  }

  /** The hosts that an app may use, in order. */
  hostsFor(indexes: readonly number[]): Host[] {
    const lists = indexes.map((index) => this.request.lists[index]!);
    const last = lists.at(-1)!;
    const lost = last.standing ? -1 : this.machinesOf(last).indexOf(undefined);
    if (lost >= 0)
      throw new UserError(`${last.origin} names ${last.entries[lost]!.address.name}, whose daemon is lost`);
    const machines = [...this.talliesOf(last).keys()];
    const usable = machines.filter(({ isLocal }) => !(isLocal && this.request.policy.noLocal));
    if (usable.length === 0)
      throw new UserError(machines.length > 0 ? '--nolocal leaves no host to run on' : 'every host is lost');
    return usable.map((machine) => this.hostOf(machine, lists));
  }
}
