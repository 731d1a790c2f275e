// Says, in one line, why ranks do not fit: the slots, where their count came from, and the fix.

import { defined } from '../core/assert.ts';
import { groupBy } from '../core/keyed.ts';
import { plural } from '../core/phrases.ts';
import { UserError } from '../core/user-error.ts';
import { gpusOf, sharersOf } from './devices/assign.ts';
import { someOf } from './hosts/narrow.ts';
import type { Policy } from './request.ts';
import { GPUS, type Host } from './slots.ts';

function fixFor(hosts: readonly Host[], { oversubscribe }: Policy): string {
  if (hosts.every(({ limit }) => limit.isAbsolute)) return 'ask for fewer ranks or more hosts';
  return `${oversubscribe === false ? 'oversubscription was turned off; ' : ''}add --oversubscribe to run them anyway`;
}

function countsOf(hosts: readonly Host[], countOf: (host: Host) => number): string {
  const perHost = [...groupBy(hosts, countOf)].map(
    ([count, alike]) =>
      `${someOf(alike.map(({ machine }) => machine.name))}: ${count}${alike.length > 1 ? ' each' : ''}`,
  );
  return (perHost.length > 4 ? [...perHost.slice(0, 4), '...'] : perHost).join(', ');
}

function notEnoughGpus(wanted: number, hosts: readonly Host[], policy: Policy): UserError {
  const countOf = ({ machine }: Host): number => gpusOf(machine).length;
  const total = hosts.reduce((sum, host) => sum + countOf(host), 0);
  const needed = Math.ceil(wanted / sharersOf(policy)) * (policy.gpusPerRank ?? 1);
  const variables = new Set(hosts.flatMap(({ machine }) => Object.keys(machine.devices?.variables ?? {})));
  const narrowed = variables.size > 0 ? `, going by ${[...variables].join(' and ')}` : '';
  const fix = hosts.every(({ limit }) => limit.isAbsolute)
    ? 'ask for fewer GPUs or for other hosts'
    : 'ask for fewer ranks, or add --oversubscribe to let them share GPUs';
  return new UserError(
    `not enough GPUs for ${plural(wanted, 'rank')}: ${needed} needed, and the job may use ${total} ` +
      `(${countsOf(hosts, countOf)})${narrowed}; ${fix}`,
  );
}

export function notEnoughSlots(wanted: number, hosts: readonly Host[], policy: Policy): UserError {
  if (hosts.some(({ limit }) => limit.origin === GPUS)) return notEnoughGpus(wanted, hosts, policy);
  const total = hosts.reduce((sum, { limit }) => sum + limit.ranks, 0);
  const origins = [...new Set(hosts.map(({ limit }) => limit.origin))];
  const isInUse = hosts.some(({ machine, tallies }) => machine.busy > 0 || defined(tallies[0]).taken > 0);
  return new UserError(
    `not enough slots for ${plural(wanted, 'rank')}: ${plural(total, isInUse ? 'free slot' : 'slot')} ` +
      `(${countsOf(hosts, ({ limit }) => limit.ranks)}) from ${origins.join(' and ')}; ${fixFor(hosts, policy)}`,
  );
}
