// Says, in one line, why ranks do not fit: the slots, where their count came from, and the fix.

import { defined } from '../core/assert.ts';
import { groupBy } from '../core/keyed.ts';
import { plural } from '../core/phrases.ts';
import { UserError } from '../core/user-error.ts';
import { someOf } from './hosts/narrow.ts';
import type { Policy } from './request.ts';
import type { Host } from './slots.ts';

function fixFor(hosts: readonly Host[], { oversubscribe }: Policy): string {
  if (hosts.every(({ limit }) => limit.isAbsolute)) return 'ask for fewer ranks or more hosts';
  return `${oversubscribe === false ? 'oversubscription was turned off; ' : ''}add --oversubscribe to run them anyway`;
}

export function notEnoughSlots(wanted: number, hosts: readonly Host[], policy: Policy): UserError {
  const perHost = [...groupBy(hosts, ({ limit }) => limit.ranks)].map(
    ([slots, alike]) =>
      `${someOf(alike.map(({ machine }) => machine.name))}: ${slots}${alike.length > 1 ? ' each' : ''}`,
  );
  const shown = perHost.length > 4 ? [...perHost.slice(0, 4), '...'] : perHost;
  const total = hosts.reduce((sum, { limit }) => sum + limit.ranks, 0);
  const origins = [...new Set(hosts.map(({ limit }) => limit.origin))];
  const isInUse = hosts.some(({ machine, tallies }) => machine.busy > 0 || defined(tallies[0]).taken > 0);
  return new UserError(
    `not enough slots for ${plural(wanted, 'rank')}: ${plural(total, isInUse ? 'free slot' : 'slot')} ` +
      `(${shown.join(', ')}) from ${origins.join(' and ')}; ${fixFor(hosts, policy)}`,
  );
}
