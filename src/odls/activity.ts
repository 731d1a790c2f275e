// Tells descendants that are at work, such as a compressor or a copy, from those that mostly sleep, such as an
// agent or a monitor. A process is judged together with its family, since a script's work is its children's.

import { groupBy } from '../core/keyed.ts';
import type { Straggler } from '../core/proc-status.ts';
import type { Usage } from './host-services.ts';

/** Any one of these, on average, is work. A monitor reads much of /proc, and writes little. */
const BUSY_CPU_SHARE = 0.25;
const BUSY_ACTIVE_SHARE = 0.6;
const BUSY_BYTES_WRITTEN_PER_MS = 8;
const BUSY_BYTES_READ_PER_MS = 2000;
/** So that one burst does not count for long. */
const HIGHEST_LOAD = 5;
/** Work that has only just begun shows in this much of the past. */
const RECENT_MS = 1000;

/** 1 is the least that counts as work. */
function loadOf(members: readonly Usage[], before: Map<number, Usage>, milliseconds: number): number {
  const rateOf = (counter: 'cpuMs' | 'bytesRead' | 'bytesWritten'): number => {
    const growth = members.map((usage) => usage[counter] - (before.get(usage.pid)?.[counter] ?? 0));
    return growth.reduce((sum, amount) => sum + Math.max(0, amount), 0) / milliseconds;
  };
  const load = Math.max(
    rateOf('cpuMs') / BUSY_CPU_SHARE,
    rateOf('bytesWritten') / BUSY_BYTES_WRITTEN_PER_MS,
    rateOf('bytesRead') / BUSY_BYTES_READ_PER_MS,
    // On a crowded host or a slow disk, a process may get little done and never sleep.
    members.some(({ active }) => active) ? 1 / BUSY_ACTIVE_SHARE : 0,
  );
  return Math.min(load, HIGHEST_LOAD);
}

const mean = (values: readonly number[]): number =>
  values.reduce((sum, value) => sum + value, 0) / values.length;

export class ActivityMeter {
  private latest: Map<number, Usage>;
  /** By family, oldest first. */
  private loads = new Map<number, number[]>();

  /** `sample` is to be called every `intervalMs`. Loads are averaged over `windowMs`. */
  constructor(
    first: readonly Usage[],
    private readonly intervalMs: number,
    private readonly windowMs: number,
  ) {
    this.latest = new Map(first.map((usage) => [usage.pid, usage]));
  }

  sample(usages: readonly Usage[]): void {
    const loads = new Map<number, number[]>();
    for (const [family, members] of groupBy(usages, (usage) => usage.family)) {
      // When a parent exits, its child heads a family that is not new.
      const earlier = this.loads.get(this.latest.get(family)?.family ?? family) ?? [];
      const load = loadOf(members, this.latest, this.intervalMs);
      loads.set(family, this.lastOf([...earlier, load], this.windowMs));
    }
    this.loads = loads;
    this.latest = new Map(usages.map((usage) => [usage.pid, usage]));
  }

  stragglers(): Straggler[] {
    return [...this.latest.values()].map(({ pid, name, family }) => ({
      pid,
      name,
      busy: this.isBusy(family),
    }));
  }

  private isBusy(family: number): boolean {
    const loads = this.loads.get(family) ?? [0];
    return mean(loads) >= 1 || mean(this.lastOf(loads, RECENT_MS)) >= 1;
  }

  private lastOf(loads: number[], milliseconds: number): number[] {
    return loads.slice(-Math.ceil(milliseconds / this.intervalMs));
  }
}
