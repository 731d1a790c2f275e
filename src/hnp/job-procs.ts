// The HNP's account of one job's processes: where each runs, and how it ended.

import { foldHosts } from '../core/hostlist.ts';
import type { ProcId, Vpid } from '../core/ids.ts';
import { vpidOf, vpidsOf } from '../core/layout.ts';
import type { OutputSource } from '../core/output.ts';
import { countOf, formatRanges, intersect, span, valuesOf, type Ranges } from '../core/ranges.ts';
import { worldOf, type World } from '../core/world.ts';
import type { Of } from '../wire/messages.ts';
import type { DaemonTable } from './daemon-table.ts';
import { addLoad, type Load } from './loads.ts';

/** Some processes, as a user reads them: "ranks 1-4,7" on "node[1-2]". */
export interface ProcGroup {
  readonly count: number;
  readonly ranks: string;
  readonly hosts: string;
}

export class JobProcs {
  readonly worlds: World[] = [];
  readonly hosts = new Set<Vpid>();
  readonly failed: Ranges[] = [];
  /** Those that are not 0, as wait(2) gives them. */
  readonly waitStatuses = new Map<ProcId, number>();
  stopped = 0;
  live = 0;
  /** A byte each, so that a million cost a megabyte. */
  private ended = new Uint8Array(0);

  constructor(private readonly daemons: DaemonTable) {}

  get count(): number {
    return this.ended.length;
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
    for (const [first, last] of procs) this.ended.fill(1, first, last + 1);
    this.live -= countOf(procs);
    this.stopped += stopped;
    if (failed.length > 0) this.failed.push(failed);
  }

  hasEnded(proc: ProcId): boolean {
    return this.ended[proc] === 1;
  }

  firstEnded(among: Ranges): ProcId | undefined {
    for (const [first, last] of among) {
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
      if (ranks.length === 0) return [];
      return `${countOf(ranks) === 1 ? 'rank' : 'ranks'} ${formatRanges(ranks)}${index > 0 ? ` of spawned world ${index}` : ''}`;
    });
    const vpids = new Set(valuesOf(procs).map((proc) => this.vpidOf(proc)));
    return { count: countOf(procs), ranks: parts.join(' and '), hosts: this.nameHosts(vpids) };
  }

  nameHosts(vpids: Iterable<Vpid>): string {
    return foldHosts([...vpids].sort((a, b) => a - b).map((vpid) => this.daemons.get(vpid).name));
  }

  /** Adds the slots and CPUs that the live processes hold. */
  addLoadTo(loads: Map<Vpid, Load>): void {
    for (const world of this.worlds) {
      if (!this.ended.subarray(world.firstProc, world.firstProc + world.size).includes(0)) continue;
      addLoad(loads, world, (rank) => this.hasEnded(world.firstProc + rank));
    }
  }
}
