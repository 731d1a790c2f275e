// The HNP's account of one job's processes: where each runs, and how it ended.

import type { ProcId, Vpid } from '../core/ids.ts';
import { ranksOn, vpidOf, vpidsOf } from '../core/layout.ts';
import type { OutputSource } from '../core/output.ts';
import { nameRanks, type ProcGroup } from '../core/phrases.ts';
import {
  contains,
  countOf,
  intersect,
  span,
  subtract,
  toRanges,
  union,
  valuesOf,
  type Ranges,
} from '../core/ranges.ts';
import type { ProcUsage } from '../core/proc-status.ts';
import { worldOf, type World } from '../core/world.ts';
import type { Of } from '../wire/messages.ts';
import type { DaemonTable } from './daemon-table.ts';
import { addLoad, type Load } from './loads.ts';

export class JobProcs {
  readonly worlds: World[] = [];
  readonly hosts = new Set<Vpid>();
  readonly failed: Ranges[] = [];
  /** Those that are not 0, as wait(2) gives them; null for a process that never started. */
  private readonly waitStatuses = new Map<ProcId, number | null>();
  /** Under ULFM: those that died, and that the others go on without. */
  lost: Ranges = [];
  /** Those of spawns that failed, which we have killed. */
  cancelled: Ranges = [];
  readonly used = new Map<ProcId, ProcUsage>();
  stopped = 0;
  live = 0;
  /** A byte each, so that a million cost a megabyte. */
  private ended = new Uint8Array(0);

  constructor(private readonly daemons: DaemonTable) {}

  get count(): number {
    return this.ended.length;
  }

  /** Under ULFM. Those that we stopped, as after a spawn that failed, are none. */
  get survivors(): number {
    return this.count - countOf(this.lost) - this.stopped;
  }

  addWorld(world: World): void {
    this.worlds.push(world);
    const grown = new Uint8Array(this.count + world.size);
    grown.set(this.ended);
    this.ended = grown;
    this.live += world.size;
    for (const vpid of vpidsOf(world.layout)) this.hosts.add(vpid);
  }

  recordEnds({ procs, failed, stopped, statuses }: Of<'procs_ended'>): void {
    for (const [proc, status] of statuses) this.waitStatuses.set(proc, status);
    this.markEnded(subtract(procs, this.lost));
    this.stopped += stopped;
    if (failed.length > 0) this.failed.push(failed);
  }

  /** Their slots are free from now on. */
  recordLoss(procs: Ranges): void {
    this.markEnded(toRanges(valuesOf(procs).filter((proc) => !this.hasEnded(proc))));
    this.lost = union(this.lost, procs);
  }

  liveOn(vpids: readonly Vpid[]): Ranges {
    const procs = this.worlds.flatMap(({ layout, firstProc }) =>
      vpids.flatMap((vpid) => ranksOn(layout, vpid).map((rank) => firstProc + rank)),
    );
    return toRanges(procs.filter((proc) => !this.hasEnded(proc)));
  }

  /** Undefined unless it is known to have run and ended. */
  waitStatusOf(proc: ProcId): number | undefined {
    const status = this.waitStatuses.get(proc);
    if (status !== undefined) return status ?? undefined;
    const isReported = this.hasEnded(proc) && (!contains(this.lost, proc) || this.used.has(proc));
    return isReported ? 0 : undefined;
  }

  hasEnded(proc: ProcId): boolean {
    return this.ended[proc] === 1;
  }

  /** Those that are lost do not count, since nobody waits for them. */
  firstEnded(among: Ranges): ProcId | undefined {
    for (const [first, last] of subtract(among, this.lost)) {
      const index = this.ended.subarray(first, last + 1).indexOf(1);
      if (index >= 0) return first + index;
    }
    return undefined;
  }

  vpidOf(proc: ProcId): Vpid {
    const { layout, firstProc } = worldOf(this.worlds, proc);
    return vpidOf(layout, proc - firstProc);
  }

  sourceOf(proc: ProcId): OutputSource {
    const { index, size, firstProc } = worldOf(this.worlds, proc);
    return {
      world: index,
      worldSize: size,
      rank: proc - firstProc,
      host: this.daemons.get(this.vpidOf(proc)).name,
    };
  }

  describe(procs: Ranges): ProcGroup {
    const parts = this.worlds.flatMap(({ index, firstProc, size }) => {
      const ranks = intersect(procs, span(firstProc, size)).map(
        ([first, last]) => [first - firstProc, last - firstProc] as const,
      );
      return ranks.length > 0 ? nameRanks(ranks, index) : [];
    });
    const vpids = new Set(valuesOf(procs).map((proc) => this.vpidOf(proc)));
    return { count: countOf(procs), ranks: parts.join(' and '), hosts: this.nameHosts(vpids) };
  }

  nameHosts(vpids: Iterable<Vpid>): string {
    return this.daemons.nameHosts(vpids);
  }

  /** Adds the slots and CPUs that the live processes hold. */
  addLoadTo(loads: Map<Vpid, Load>): void {
    for (const world of this.worlds) {
      if (!this.ended.subarray(world.firstProc, world.firstProc + world.size).includes(0)) continue;
      addLoad(loads, world, (rank) => this.hasEnded(world.firstProc + rank));
    }
  }

  private markEnded(procs: Ranges): void {
    for (const [first, last] of procs) this.ended.fill(1, first, last + 1);
    this.live -= countOf(procs);
  }
}
