// Sets of ranks, vpids or CPUs, held as ranges so that their size follows their shape, not their count.

import { defined } from './assert.ts';

/** Inclusive ranges, in ascending order, that neither overlap nor touch. */
export type Ranges = readonly (readonly [first: number, last: number])[];

export function span(first: number, count: number): Ranges {
  return count > 0 ? [[first, first + count - 1]] : [];
}

/** Sorts and merges any inclusive ranges. */
export function normalize(ranges: Ranges): Ranges {
  const merged: [number, number][] = [];
  for (const [first, last] of ranges.toSorted((a, b) => a[0] - b[0])) {
    const previous = merged.at(-1);
    if (previous && first <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
    else merged.push([first, last]);
  }
  return merged;
}

export function toRanges(values: Iterable<number>): Ranges {
  return normalize(Array.from(values, (value) => [value, value] as const));
}

export function union(...sets: Ranges[]): Ranges {
  return normalize(sets.flat());
}

export function subtract(from: Ranges, removed: Ranges): Ranges {
  const rest: [number, number][] = [];
  let index = 0;
  for (const [first, last] of from) {
    let next = first;
    for (let cut = removed[index]; cut && cut[0] <= last; cut = removed[++index]) {
      if (cut[0] > next) rest.push([next, cut[0] - 1]);
      next = Math.max(next, cut[1] + 1);
      if (cut[1] > last) break;
    }
    if (next <= last) rest.push([next, last]);
  }
  return rest;
}

export function intersect(a: Ranges, b: Ranges): Ranges {
  return subtract(a, subtract(a, b));
}

export function contains(ranges: Ranges, value: number): boolean {
  let low = 0;
  let high = ranges.length - 1;
  while (low <= high) {
    const middle = (low + high) >> 1;
    const range = defined(ranges[middle]);
    if (value < range[0]) high = middle - 1;
    else if (value > range[1]) low = middle + 1;
    else return true;
  }
  return false;
}

export function countOf(ranges: Ranges): number {
  return ranges.reduce((sum, [first, last]) => sum + last - first + 1, 0);
}

export function valuesOf(ranges: Ranges): number[] {
  const values: number[] = [];
  for (const [first, last] of ranges) for (let value = first; value <= last; value++) values.push(value);
  return values;
}

/** The kernel's list format: `0-3,8`. */
export function formatRanges(ranges: Ranges): string {
  return ranges.map(([first, last]) => (first === last ? `${first}` : `${first}-${last}`)).join(',');
}

/** Reads the kernel's list format. Returns undefined for anything else. */
export function parseRanges(text: string): Ranges | undefined {
  const ranges: [number, number][] = [];
  for (const item of text.split(',')) {
    const match = /^\s*(\d{1,9})(?:-(\d{1,9}))?\s*$/.exec(item);
    if (!match) return undefined;
    const first = Number(match[1]);
    const last = Number(match[2] ?? match[1]);
    if (last < first) return undefined;
    ranges.push([first, last]);
  }
  return normalize(ranges);
}
