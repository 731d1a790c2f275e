// Says, in one line, why ranks do not fit: the slots, where their count came from, and the fix.

import { UserError } from '../core/user-error.ts';
import { someOf } from './hosts/narrow.ts';
import type { Policy } from './request.ts';
import type { Host } from './slots.ts';

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

export function notEnoughSlots(wanted: number, hosts: readonly Host[], policy: Policy): UserError {
  const namesByLimit = new Map<number, string[]>();
  for (const { limit, machine } of hosts)
    (namesByLimit.get(limit) ?? namesByLimit.set(limit, []).get(limit)!).push(machine.name);
  const perHost = [...namesByLimit].map(([limit, names]) => `${someOf(names)}:${limit}`);
  const shown = perHost.length > 4 ? [...perHost.slice(0, 4), '...'] : perHost;
  const total = hosts.reduce((sum, { limit }) => sum + limit, 0);
  const origins = [...new Set(hosts.map(({ limitedBy }) => limitedBy))];
  const inUse = hosts.some(({ machine, tallies }) => machine.busy > 0 || tallies[0]!.taken > 0);

  let fix = 'add --oversubscribe to run them anyway';
  if (origins.every((origin) => /^(max_slots|the most)/.test(origin)))
    fix = 'ask for fewer ranks or more hosts';
  else if (policy.oversubscribe === false)
    fix = 'oversubscription is turned off, and --oversubscribe allows it';
  return new UserError(
    `not enough slots for ${counted(wanted, 'rank')}: ${counted(total, inUse ? 'free slot' : 'slot')} ` +
      `(${shown.join(', ')}) from ${origins.join(' and ')}; ${fix}`,
  );
}
