// What placement is asked for, what it works on and what it gives. All of it is plain data.

import type { Adapter } from '../core/devices.ts';
import type { HostAddress } from '../core/host.ts';
import type { Vpid } from '../core/ids.ts';
import type { Layout } from '../core/layout.ts';
import type { Ranges } from '../core/ranges.ts';
import type { Topology } from '../core/topology.ts';
import type { Binding } from '../core/world.ts';
import type { VisibleGpus } from './devices/visible.ts';

/** One mention of a host. Mentions of one machine add up. */
export interface HostEntry {
  readonly address: HostAddress;
  /** A stated count, which is enforced. */
  readonly slots?: number;
  /** Holds under --oversubscribe too. */
  readonly maxSlots?: number;
}

export interface HostList {
  /** For messages: `-H`, `hostfile hosts`, `the Slurm allocation`. */
  readonly origin: string;
  readonly entries: readonly HostEntry[];
  /** What a host that is named once, with no count, offers: one slot, or all that it has. */
  readonly bare: 'one' | 'all';
  /** Its counts are asked for in full, where a hostfile's are cut down to what a wider list states. */
  readonly insists?: boolean;
  /** The job did not ask for these hosts: they are its allocation, or a default. */
  readonly implicit?: boolean;
  /** The hosts of daemons that run already: busy ranks hold slots, and a lost host is passed over. */
  readonly alreadyLaunched?: boolean;
}

export interface AppRequest {
  /** Absent for one rank in each slot. */
  readonly size?: number;
  /** Indexes into the request's lists. Each narrows the one before, and the last gives the order. */
  readonly lists: readonly number[];
}

/** The kinds of object in a host, from the whole of it down. */
export type Level = 'node' | 'package' | 'numa' | 'l3cache' | 'core' | 'hwthread';

/** How ranks are shared out among hosts. */
export type Spread =
  | { readonly kind: 'fill' | 'node' | 'span' | 'seq' }
  | { readonly kind: 'ppr'; readonly count: number; readonly per: Level | 'gpu' }
  /** Hydra's way: round and round the hosts, `count` (or a host's slots) at a time. */
  | { readonly kind: 'cycle'; readonly count?: TurnSize };

/** A number of ranks, or one for each such object of the host. */
export type TurnSize = number | 'core' | 'hwthread';

export interface Ranking {
  /** `slot` keeps the order of mapping, and `fill` finishes one mapped object before the next. */
  readonly by: Level | 'slot' | 'fill';
  readonly span: boolean;
}

export interface BindingRule {
  /** `ordered` gives a host's ranks the CPUs of `cpuSet`, one each. */
  readonly to: Level | 'none' | 'ordered';
  readonly whenOverloaded: 'refuse' | 'share' | 'unbind';
}

/** CPUs given rank by rank. */
export interface Pins {
  readonly origin: string;
  /** A rankfile's logical numbers; the cores that hold these kernel CPUs; or just these kernel CPUs. */
  readonly numbering: 'logical' | 'physical' | 'exact';
  /** By rank; empty for a rank that stays unbound. */
  readonly slots: readonly string[];
}

/** So many objects in a row, as in Hydra's `core:2`. */
export interface Objects {
  readonly level: Level;
  readonly count: number;
}

export interface IntelDomains {
  readonly kind: 'intel';
  /** A number counts hardware threads. */
  readonly size: Level | number | 'auto';
  readonly order: 'bunch' | 'compact' | 'scatter' | 'spread';
  readonly excluded?: readonly number[];
  /** Only the first hardware thread of each core is used. */
  readonly isByCore?: boolean;
  /** A rank gets only the first hardware thread of its domain. */
  readonly isNarrowed?: boolean;
}

/** Each rank gets the CPUs near `count` of the devices that have this name. */
export interface DeviceDomains {
  readonly kind: 'devices';
  readonly name: string;
  readonly count: number;
}

/** Binding in Hydra's and Intel MPI's terms, which is the same on every host. */
export type Domains =
  | IntelDomains
  | DeviceDomains
  | { readonly kind: 'hydra'; readonly bind: Objects; readonly map: Objects }
  | { readonly kind: 'round robin' }
  /** The kernel's CPUs, by local rank. Ranks beyond the list start it again, or else are unbound. */
  | { readonly kind: 'listed'; readonly cpus: readonly (readonly number[])[]; readonly repeats: boolean };

export interface Policy {
  readonly spread: Spread;
  /** The objects of a host that its ranks go round. */
  readonly mapBy?: Level | 'slot';
  readonly cpusPerRank?: number;
  readonly gpusPerRank?: number;
  /** As under torchrun, every rank sees all GPUs and takes the one with its local rank's number, if there is any. */
  readonly showsAllGpus?: boolean;
  /** A host's ranks fill the CPUs nearest to this device first. */
  readonly nearDevice?: string;
  readonly rankBy?: Ranking;
  readonly bindTo?: BindingRule;
  /** In place of `mapBy` and `bindTo`. */
  readonly domains?: Domains;
  /** As to Hydra, a count is a host's turn and not its limit, unless `oversubscribe` is false. */
  readonly goesRoundAgain?: boolean;
  readonly universe?: number | 'SYSTEM' | 'INFINITE';
  /** Absent: stated counts are enforced, and others are not. */
  readonly oversubscribe?: boolean;
  readonly noLocal?: boolean;
  /** A host that has no daemon is passed over. */
  readonly skipsDeadHosts?: boolean;
  /** Whether a CPU is a hardware thread rather than a core. */
  readonly hwthreads?: boolean;
  /** Logical CPU numbers, in the order given. */
  readonly cpuSet?: readonly number[];
  /** The slots of a host with no count; by default, its CPUs. */
  readonly defaultSlots?: Level | number;
  readonly pins?: Pins;
}

export interface PlacementRequest {
  readonly lists: readonly HostList[];
  readonly apps: readonly AppRequest[];
  readonly policy: Policy;
}

export interface Machine {
  readonly vpid: Vpid;
  /** To show. */
  readonly name: string;
  /** Every name that led to this daemon. */
  readonly addresses: readonly HostAddress[];
  readonly isLocal: boolean;
  /** One object for all machines that are allowed the same CPUs. */
  readonly topology: Topology;
  /** Of its kernel, where that is known. */
  readonly bootId?: string;
  readonly cpuQuota?: number;
  /** Those that the job may use. */
  readonly devices?: VisibleGpus & { readonly adapters: readonly Adapter[] };
  /** Ranks that run there already. */
  readonly busy: number;
  /** The CPUs that those are bound to. */
  readonly busyCpus: Ranges;
  /** The GPUs that those were given, by id. */
  readonly busyGpus?: readonly string[];
}

export interface Placement {
  readonly size: number;
  readonly appSizes: readonly number[];
  readonly layout: Layout;
  readonly bindings: readonly Binding[];
  readonly oversubscribed: Ranges;
  readonly universeSize: number;
  /** A spawn may go beyond `universeSize`, which leaves it no room. MPICH is then told no size. */
  readonly isUniverseOpen: boolean;
  /** The daemons that the job may use, by how many slots they have. For display. */
  readonly slots: readonly { readonly count: number; readonly vpids: Ranges }[];
}
