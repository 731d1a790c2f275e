// The address at which the other hosts of a job can reach rank 0, for --torch-env.

import { defined } from '../core/assert.ts';
import { HNP_VPID } from '../core/ids.ts';
import { vpidsOf, type Layout } from '../core/layout.ts';
import type { DaemonTable } from './daemon-table.ts';

/** A name may be an ssh alias, or known only here; an address that ssh really used is neither. */
export function masterAddress(layout: Layout, daemons: DaemonTable, ownAddresses: readonly string[]): string {
  const [master, ...others] = vpidsOf(layout).map((vpid) => daemons.get(vpid));
  if (others.length === 0) return '127.0.0.1';
  const { vpid, facts, children } = defined(master);
  const seenByChildren = children.map((child) => defined(daemons.get(child).facts).addresses?.parent);
  const address =
    vpid === HNP_VPID
      ? seenByChildren.find((seen) => ownAddresses.includes(seen ?? ''))
      : defined(facts).addresses?.own;
  return address && !/^(127\.|::1$)/.test(address) ? address : defined(facts).hostname;
}
