// One mention of hosts, as in -H and at the start of a hostfile line: `[^][user@]name[:slots]`.

import { defined } from '../../core/assert.ts';
import type { HostAddress } from '../../core/host.ts';
import { expandHosts } from '../../core/hostlist.ts';
import { MAX_RANKS, MAX_RANKS_PER_HOST } from '../../core/limits.ts';
import { integer, parseValue } from '../../core/params/param.ts';
import { UserError, within } from '../../core/user-error.ts';
import type { HostEntry, HostList } from '../request.ts';

/** A list as it was written, before it is checked against the list that it narrows. */
export interface WrittenList extends HostList {
  readonly entries: HostEntry[];
  readonly excluded: string[];
}

export interface HostFields {
  slots?: number;
  maxSlots?: number;
  user?: string;
  port?: number;
}

/** A line for each rank is usual, so this is well above the number of hosts. */
const MAX_MENTIONS = MAX_RANKS / 8;

// Names reach ssh's command line and its ProxyCommand, so nothing that a shell or getopt reads may be in one.
const NAME = /^(?![-+])[\w.+%:\u00a1-\u1fff\u3001-\ufefe-]{1,255}$/;
const USER = /^(?!-)[\w.@+\\\u00a1-\u1fff\u3001-\ufefe-]{1,255}$/;
const IPV6 = /^(?=.*::|(?:[^:]*:){6})(?:[\da-f]{0,4}:){2,7}(?:[\da-f]{0,4}|[\d.]{7,15})(?:%[\w.-]+)?$/i;
const ALL_SLOTS = /:(\*|auto)$/;
export const RELATIVE_HOST = /^\+n(\d+)$/i;

export function parseSlots(source: string, given: string): number {
  return parseValue(integer(0, '', 0, MAX_RANKS_PER_HOST), source, given);
}

export function checkUser(user: string): string {
  if (!USER.test(user)) throw new UserError(`${JSON.stringify(user)} is not a user name`);
  return user;
}

function splitCount(text: string): [names: string[], count: string | undefined] {
  if (IPV6.test(text)) return [[text], undefined];
  const [, bracketed, countAfter] = /^\[(.*:.*)\](?::(.*))?$/.exec(text) ?? [];
  if (bracketed !== undefined && IPV6.test(bracketed)) return [[bracketed], countAfter];
  const [pattern = '', count, ...rest] = text.split(':');
  if (rest.length > 0 || count?.startsWith('/') || pattern === '' || pattern.includes('\\'))
    throw new UserError(`${JSON.stringify(text)} is not a host; write name, name:slots or [IPv6]:slots`);
  return [/[[\]]/.test(pattern) ? expandHosts(pattern) : [pattern], count];
}

function checkRoom({ entries, excluded }: WrittenList): void {
  if (entries.length + excluded.length >= MAX_MENTIONS)
    throw new UserError(`hosts are named more than ${MAX_MENTIONS} times`);
}

export function addEntry(list: WrittenList, entry: HostEntry): void {
  checkRoom(list);
  list.entries.push(entry);
}

export function addMention(list: WrittenList, mention: string, fields: HostFields = {}): void {
  const [, negation, user, text = ''] = defined(/^(!?\^)?(?:(.*)@)?(.*)$/s.exec(mention));
  const [names, count] = splitCount(text);
  const all = { ...fields };
  if (user !== undefined) all.user = checkUser(user);
  if (count !== undefined && !ALL_SLOTS.test(mention))
    all.slots = parseSlots(`the count in "${mention}"`, count);
  if ((fields.slots ?? all.slots) !== all.slots || (fields.user ?? all.user) !== all.user)
    throw new UserError(`"${mention}" disagrees with the rest of its line`);
  const { maxSlots, slots = maxSlots, ...login } = all;
  if (slots !== undefined && maxSlots !== undefined && slots > maxSlots)
    throw new UserError(`max_slots=${maxSlots} is less than slots=${slots}`);

  const counts = { ...(slots !== undefined && { slots }), ...(maxSlots !== undefined && { maxSlots }) };
  for (const name of names) {
    if (!NAME.test(name) && !RELATIVE_HOST.test(name))
      throw new UserError(`${JSON.stringify(name)} is not a host name`);
    const address: HostAddress = { name, ...login };
    checkRoom(list);
    if (negation) list.excluded.push(name);
    else list.entries.push({ address, ...counts });
  }
}

/** Splits at the commas that are outside brackets. */
export function splitMentions(text: string): string[] {
  return (text.match(/(?:\[[^[\]]*\]|[^,])+/g) ?? []).map((mention) => mention.trim()).filter(Boolean);
}

/** The value of -H. Each mention of a host with no count is one slot. */
export function parseHostOption(origin: string, text: string): WrittenList {
  const list: WrittenList = { origin, entries: [], excluded: [], bare: 'one', insists: true };
  const mentions = splitMentions(text);
  // Open MPI's "!^" negates the whole list.
  const negation = text.startsWith('!^') ? '^' : '';
  within(origin, () => {
    for (const mention of mentions) addMention(list, negation + mention.replace(/^!\^/, ''));
  });
  if (mentions.length === 0) throw new UserError(`${origin} names no host`);
  const wantsAll = mentions.some((mention) => ALL_SLOTS.test(mention));
  if (wantsAll && !mentions.every((mention) => /:(\d+|\*|auto)$|^!?\^/.test(mention)))
    throw new UserError(`${origin}: beside a host with ":*", every host needs a count or ":*"`);
  return wantsAll ? { ...list, bare: 'all' } : list;
}
