// Which of a collective's members a daemon must hear from: its own processes, and the children that lead to the rest.

import type { ProcId, Vpid } from '../core/ids.ts';
import { obtain } from '../core/keyed.ts';
import { ranksOn } from '../core/layout.ts';
import { intersect, toRanges, union, valuesOf, type Ranges } from '../core/ranges.ts';
import type { World } from '../core/world.ts';
import type { Router } from '../routed/router.ts';

export interface Members {
  readonly procs: Set<ProcId>;
  readonly children: Set<Vpid>;
}

export class MembersBelow {
  /** By child, or by this daemon's own vpid. */
  private readonly procsVia = new Map<Vpid, Ranges>();
  private worldsSeen = 0;

  constructor(
    private readonly router: Router,
    private readonly worlds: readonly World[],
  ) {}

  find(members: Ranges): Members {
    for (const world of this.worlds.slice(this.worldsSeen)) this.addWorld(world);
    const found: Members = { procs: new Set(), children: new Set() };
    for (const [via, procs] of this.procsVia) {
      if (via === this.router.vpid)
        for (const proc of valuesOf(intersect(procs, members))) found.procs.add(proc);
      else if (procs.some((range) => intersect([range], members).length > 0)) found.children.add(via);
    }
    return found;
  }

  /** Closed routes count too, so that nobody passes a barrier before the HNP has decided what a loss means. */
  private addWorld({ layout, firstProc }: World): void {
    const { vpid: own, routes, closedRoutes } = this.router;
    const added = new Map<Vpid, Ranges[]>();
    for (const [vpid, via] of [[own, own], ...routes, ...closedRoutes] as const)
      obtain(added, via, () => []).push(toRanges(ranksOn(layout, vpid).map((rank) => firstProc + rank)));
    for (const [via, procs] of added)
      this.procsVia.set(via, union(this.procsVia.get(via) ?? [], procs.flat()));
    this.worldsSeen++;
  }
}
