// What add_local_procs carries: one MPI_COMM_WORLD. Its size follows the job's shape, not its rank count.

import { defined } from './assert.ts';
import type { ByteText } from './byte-text.ts';
import type { RankDevices } from './devices.ts';
import type { ProcId, Rank, Vpid } from './ids.ts';
import type { Layout } from './layout.ts';
import { contains, type Ranges } from './ranges.ts';

/** A program that some ranks run under, such as a profiler. */
export interface Tool {
  readonly ranks: Ranges;
  readonly argv: readonly ByteText[];
  /** As `python -m pdb` takes the place of `python`. */
  readonly replacesProgram?: boolean;
}

/** What to run. */
export interface Command {
  readonly argv: readonly ByteText[];
  /** Absolute. */
  readonly cwd: ByteText;
  /**
   * Where the ranks start:
   * - `given`: in `cwd`, which the user named.
   * - `inherited`: in `cwd`, or on a host that lacks it, beside the preloaded files or else in the home directory.
   * - `preloaded`: beside the preloaded files.
   */
  readonly cwdRule: 'given' | 'inherited' | 'preloaded';
  /** `NAME=value`, set over the caller's environment on every host (-x, --mca). */
  readonly env: readonly ByteText[];
  /** Searched before the rank's PATH (--path). */
  readonly searchPath: readonly ByteText[];
  /** A spawn's own installation, in place of the job's --prefix. */
  readonly prefix?: ByteText;
  readonly tools?: readonly Tool[];
}

/** As a command's program, the link checker that every daemon carries. */
export const CHECK_LINKS = 'orte-ts:check-links';
/** Its exit code when it has done its work and reported a broken link. */
export const BROKEN_LINKS = 42;

export interface App extends Command {
  readonly size: number;
}

/** What one host found for an app. */
export interface FoundProgram {
  readonly app: number;
  /** It differs between most files that do. Absent if the file cannot be found or read. */
  readonly fingerprint?: string;
  /** The host lacks the app's directory. */
  readonly isInHome: boolean;
}

/** What these daemons give their ranks, by local rank. */
export interface Binding {
  readonly vpids: Ranges;
  /** Lists like `0-3,8`. Null is unbound. */
  readonly cpus: readonly (string | null)[];
  readonly devices?: readonly RankDevices[];
}

export interface World {
  /** 0 for the world that mpirun starts; spawned ones count up. */
  readonly index: number;
  /** Unguessable and unique: the PMIx namespace and the PMI KVS name. */
  readonly name: string;
  readonly firstProc: ProcId;
  readonly size: number;
  /** These two are the first world's in every world. */
  readonly universeSize: number;
  readonly isUniverseOpen: boolean;
  /** Ranks are numbered through the apps in order. */
  readonly apps: readonly App[];
  readonly layout: Layout;
  /** A daemon that is in none leaves its ranks unbound. */
  readonly bindings: readonly Binding[];
  /** The daemons that run more ranks than they have cores. */
  readonly oversubscribed: Ranges;
  /** For a spawned world: who asked, and the keys to put in its KVS before it starts. */
  readonly spawn?: { readonly parent: ProcId; readonly preput: readonly (readonly [string, string])[] };
}

export function appIndexOf(world: World, rank: Rank): number {
  let end = 0;
  return world.apps.findIndex((app) => {
    end += app.size;
    return rank < end;
  });
}

export function worldOf(worlds: readonly World[], proc: ProcId): World {
  return defined(worlds.findLast((world) => world.firstProc <= proc));
}

export function bindingOn(world: Pick<World, 'bindings'>, vpid: Vpid): Omit<Binding, 'vpids'> {
  return world.bindings.find(({ vpids }) => contains(vpids, vpid)) ?? { cpus: [] };
}
