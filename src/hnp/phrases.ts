// The wording that reports share.

import type { ProcGroup } from './job-procs.ts';

const LIST_LIMIT = 100;

/** Keeps a report short when ranks or hosts do not fold. */
export function clip(list: string): string {
  const cut = list.lastIndexOf(',', LIST_LIMIT);
  return list.length <= LIST_LIMIT || cut < 0 ? list : `${list.slice(0, cut)},...`;
}

export function nameGroup({ ranks, hosts }: ProcGroup): string {
  return `${clip(ranks)} on ${clip(hosts)}`;
}

export function firstFew(lines: string[], most: number): string[] {
  return lines.length <= most + 1 ? lines : [...lines.slice(0, most), `... and ${lines.length - most} more`];
}
