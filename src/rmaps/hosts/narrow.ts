// Checks a list of hosts against the wider one that it chooses from: -H in a hostfile, either in an allocation.

import { hostname } from 'node:os';
import { defined } from '../../core/assert.ts';
import { addressKey, type HostAddress } from '../../core/host.ts';
import { foldHosts } from '../../core/hostlist.ts';
import { groupBy, obtain } from '../../core/keyed.ts';
import { UserError } from '../../core/user-error.ts';
import type { HostEntry, HostList } from '../request.ts';
import { RELATIVE_HOST } from './mention.ts';

export function distinctAddresses(entries: readonly HostEntry[]): HostAddress[] {
  // Repeated lines share one address, so most of them drop out before any key is built.
  const addresses = new Set(entries.map(({ address }) => address));
  return [...new Map([...addresses].map((address) => [addressKey(address), address])).values()];
}

/** A few of many names, for a message. */
export function someOf(names: readonly string[]): string {
  const folded = foldHosts(names);
  return folded.length <= 100 ? folded : `${names.slice(0, 3).join(',')} and ${names.length - 3} more`;
}

const firstLabel = (name: string): string => (/^[\d.]+$|:/.test(name) ? name : defined(name.split('.')[0]));

/** Finds a host by its name; failing that, by the name with or without its domain, or as this host. */
function finderIn(known: readonly HostAddress[]): (wanted: string) => readonly HostAddress[] {
  const byLabel = groupBy(known, ({ name }) => firstLabel(name.toLowerCase()));
  const byName = groupBy(known, ({ name }) => name.toLowerCase());
  const find = (wanted: string): HostAddress[] => {
    if (byName.has(wanted)) return defined(byName.get(wanted));
    const label = firstLabel(wanted);
    const loose = (byLabel.get(label) ?? []).filter(
      ({ name }) => wanted === label || name.toLowerCase() === label,
    );
    return loose.length === 1 ? loose : [];
  };
  return (wanted) => {
    const found = find(wanted.toLowerCase());
    if (found.length > 0) return found;
    const own = ['localhost', '127.0.0.1', '::1', hostname().toLowerCase()];
    return own.map(firstLabel).includes(firstLabel(wanted.toLowerCase())) ? own.flatMap(find) : [];
  };
}

interface Directory {
  readonly known: readonly HostAddress[];
  readonly find: (wanted: string) => readonly HostAddress[];
}

/** Thousands of parts may each choose from one long list. */
const directories = new WeakMap<readonly HostEntry[], Directory>();

function directoryOf(entries: readonly HostEntry[]): Directory {
  return obtain(directories, entries, () => {
    const known = distinctAddresses(entries);
    return { known, find: finderIn(known) };
  });
}

type Choice = HostList & { readonly excluded?: readonly string[] };

/** The list's hosts, less the excluded ones, under the names that `wider` has for them. */
export function narrow({ excluded = [], ...list }: Choice, wider?: HostList): HostList {
  const { known, find } = directoryOf(wider?.entries ?? []);
  const resolve = (wanted: HostAddress): HostAddress => {
    const index = RELATIVE_HOST.exec(wanted.name)?.[1];
    if (!wider && index === undefined) return wanted;
    const found = index === undefined ? find(wanted.name) : known.slice(Number(index), Number(index) + 1);
    const { user, port } = wanted;
    const match = found.find(
      (host) => (user ?? host.user) === host.user && (port ?? host.port) === host.port,
    );
    if (match) return match;
    const plain = found.find((host) => host.user === undefined && host.port === undefined);
    if (plain) return wider?.alreadyLaunched ? plain : { ...wanted, name: plain.name };
    const where = wider ? `${wider.origin} (${someOf(known.map(({ name }) => name))})` : 'any list of hosts';
    throw new UserError(`${list.origin} names ${wanted.name}, which is not in ${where}`);
  };

  // A list of exclusions alone starts from the whole of the wider one.
  const { entries: written, bare } = list.entries.length > 0 ? list : (wider ?? list);
  let entries = written;
  if (wider ? entries !== wider.entries : entries.some(({ address }) => RELATIVE_HOST.test(address.name))) {
    const resolved = new Map<HostEntry, HostEntry>();
    entries = entries.map((entry) =>
      obtain(resolved, entry, () => ({ ...entry, address: resolve(entry.address) })),
    );
  }
  if (excluded.length > 0) {
    const unwanted = new Set(excluded.flatMap(directoryOf(entries).find).map(({ name }) => name));
    entries = entries.filter(({ address }) => !unwanted.has(address.name));
  }
  if (entries.length === 0) throw new UserError(`${list.origin} leaves no host to run on`);
  return { ...list, entries, bare };
}
