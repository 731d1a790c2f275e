// Parameters that are lists of names, and those that come as an _include and _exclude pair.

import type { BtlParams } from '../../core/params/btl.ts';
import { UserError } from '../../core/user-error.ts';

export const namesIn = (list: string): string[] => list.split(/[\s,]+/).filter(Boolean);

export interface NameFilter {
  /** The parameter that was set and its value, for messages. */
  readonly setting: string;
  readonly including: boolean;
  readonly names: readonly string[];
}

export function filterOf(
  params: BtlParams,
  stem: 'btl_tcp_if' | 'btl_openib_if' | 'btl_openib_cpc',
): NameFilter {
  const include = namesIn(params[`${stem}_include`]);
  const exclude = namesIn(params[`${stem}_exclude`]);
  const including = include.length > 0;
  if (including && exclude.length > 0)
    throw new UserError(`set ${stem}_include or ${stem}_exclude, not both`);
  const names = including ? include : exclude;
  return { setting: `${stem}_${including ? 'include' : 'exclude'}=${names.join(',')}`, including, names };
}

export function passes(filter: NameFilter, matches: (name: string) => boolean): boolean {
  return filter.names.filter(matches).length > 0 === filter.including;
}
