// The wording that reports share.

import { countOf, formatRanges, type Ranges } from './ranges.ts';

const LIST_LIMIT = 100;
const QUOTED_LINES = 8;

/** Some processes, as a user reads them: "ranks 1-4,7" on "node[1-2]". */
export interface ProcGroup {
  readonly count: number;
  readonly ranks: string;
  readonly hosts: string;
}

/** "1 rank", "2 ranks". */
export function plural(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}

/** Keeps a report short when ranks or hosts do not fold. */
export function clip(list: string): string {
  const cut = list.lastIndexOf(',', LIST_LIMIT);
  return list.length <= LIST_LIMIT || cut < 0 ? list : `${list.slice(0, cut)},...`;
}

export function nameRanks(ranks: Ranges, world: number): string {
  const noun = countOf(ranks) === 1 ? 'rank' : 'ranks';
  return `${noun} ${formatRanges(ranks)}${world > 0 ? ` of spawned world ${world}` : ''}`;
}

export function nameGroup({ ranks, hosts }: ProcGroup): string {
  return `${clip(ranks)} on ${clip(hosts)}`;
}

export function firstFew(lines: string[], most: number): string[] {
  return lines.length <= most + 1 ? lines : [...lines.slice(0, most), `... and ${lines.length - most} more`];
}

/** Each part may be empty, or may quote a program at length. */
export function toLines(parts: readonly (string | undefined)[]): string[] {
  return parts.flatMap((part) => (part?.trim() ? firstFew(part.trim().split('\n'), QUOTED_LINES) : []));
}
