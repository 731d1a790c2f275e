// What the three protocols share: the job's worlds as seen from this host, and its store.

import type { ByteText } from '../core/byte-text.ts';
import type { ProcId, Rank, Vpid } from '../core/ids.ts';
import { obtain } from '../core/keyed.ts';
import { ranksOn, vpidOf } from '../core/layout.ts';
import type { PmiRuntime } from '../core/pmi-runtime.ts';
import { span, type Ranges } from '../core/ranges.ts';
import { worldOf, type World } from '../core/world.ts';
import { kvsKey, Store } from './store.ts';

export function procsOf(world: World): Ranges {
  return span(world.firstProc, world.size);
}

export class PmiJob {
  readonly worlds: World[] = [];
  readonly store: Store;
  /** The `NAME=value` entries that this host's ranks were given without the user asking. */
  readonly defaults = new Set<string>();
  /** By process: how to write to each client that has asked to be told of deaths. */
  readonly listeners = new Map<ProcId, (message: ByteText) => void>();
  private readonly byName = new Map<string, World>();
  private readonly derived = new Map<string, unknown>();

  constructor(readonly runtime: PmiRuntime) {
    this.store = new Store(runtime, (proc) => this.vpidOf(proc));
  }

  addWorld(world: World): void {
    this.worlds.push(world);
    this.byName.set(world.name, world);
    for (const [key, value] of world.spawn?.preput ?? []) this.store.set(kvsKey(world, key), value);
  }

  worldNamed(name: string): World | undefined {
    return this.byName.get(name);
  }

  vpidOf(proc: ProcId): Vpid {
    const world = worldOf(this.worlds, proc);
    return vpidOf(world.layout, proc - world.firstProc);
  }

  /** The process that a client on the port claims to be, if it runs on this host. */
  localProc(worldName: string, rank: Rank): ProcId | undefined {
    const world = this.worldNamed(worldName);
    const exists = world && Number.isInteger(rank) && rank >= 0 && rank < world.size;
    return exists && vpidOf(world.layout, rank) === this.runtime.vpid ? world.firstProc + rank : undefined;
  }

  /** Works something out when the first client needs it, and keeps it for the others on this host. */
  once<Value>(what: string, world: World, make: () => Value): Value {
    return obtain(this.derived, `${world.index} ${what}`, make) as Value;
  }

  localRanks(world: World): Rank[] {
    return this.once('local ranks', world, () => ranksOn(world.layout, this.runtime.vpid));
  }
}
