// The lines of known_hosts files, indexed. A hashed line can only be tried against a name, so trying each for
// each host would be quadratic. A search starts where the last one ended, among the lines of one key or type.

import { createHmac } from 'node:crypto';
import { obtain } from '../../core/keyed.ts';
import { compilePatterns } from './patterns.ts';

export interface KnownKey {
  readonly type: string;
  /** In base64. */
  readonly key: string;
  readonly file: string;
  /** FILE:LINE. */
  readonly place: string;
  readonly hosts: string;
}

interface Holders {
  readonly lines: KnownKey[];
  /** Where the last search ended. Hosts tend to be asked for in the order of their lines. */
  cursor: number;
}

const LINE = /^\s*(?:(@\S+)\s+)?([^\s#]\S*)\s+(\S+)\s+(\S+)/;

function names({ hosts }: KnownKey, name: string): boolean {
  if (!hosts.startsWith('|')) return compilePatterns(hosts.toLowerCase().split(','))(name.toLowerCase());
  const [, version, salt = '', hash] = hosts.split('|');
  return (
    version === '1' && createHmac('sha1', Buffer.from(salt, 'base64')).update(name).digest('base64') === hash
  );
}

function includesName(holders: Holders | undefined, name: string): boolean {
  if (!holders) return false;
  const { lines, cursor } = holders;
  // Outwards from the cursor: 0, +1, -1, +2 ...
  for (let step = 0; step < lines.length; step++) {
    const index = (cursor + (step % 2 ? (step + 1) / 2 : lines.length - step / 2)) % lines.length;
    const known = lines[index];
    if (!known || !names(known, name)) continue;
    holders.cursor = index;
    return true;
  }
  return false;
}

export class KnownHosts {
  private readonly byName = new Map<string, KnownKey[]>();
  private readonly patterned: KnownKey[] = [];
  private readonly hashed: KnownKey[] = [];
  private readonly hashedByKey = new Map<string, Holders>();
  private readonly hashedByType = new Map<string, Holders>();
  private readonly revoked: KnownKey[] = [];
  private readonly authorities: KnownKey[] = [];

  /** The lines of `shared` count too. They are indexed once, for all hosts. */
  constructor(private readonly shared?: KnownHosts) {}

  add(path: string, text: string): void {
    text.split('\n').forEach((line, index) => {
      const [, marker, hosts, type = '', key = ''] = LINE.exec(line) ?? [];
      if (hosts === undefined) return;
      const known = { type, key, hosts, file: path, place: `${path}:${index + 1}` };
      if (marker === '@revoked') this.revoked.push(known);
      else if (marker === '@cert-authority') this.authorities.push(known);
      else if (marker === undefined) this.index(known);
    });
  }

  private index(known: KnownKey): void {
    if (known.hosts.startsWith('|')) {
      this.hashed.push(known);
      const noLines = (): Holders => ({ lines: [], cursor: 0 });
      obtain(this.hashedByKey, known.key, noLines).lines.push(known);
      obtain(this.hashedByType, known.type, noLines).lines.push(known);
    } else if (/[*?!]/.test(known.hosts)) this.patterned.push(known);
    else
      for (const name of known.hosts.toLowerCase().split(','))
        obtain(this.byName, name, () => []).push(known);
  }

  hasAuthorityFor(name: string): boolean {
    return (
      this.authorities.some((known) => names(known, name)) || Boolean(this.shared?.hasAuthorityFor(name))
    );
  }

  revocation(name: string, key: string): KnownKey | undefined {
    return (
      this.revoked.find((known) => known.key === key && names(known, name)) ??
      this.shared?.revocation(name, key)
    );
  }

  vouchesFor(name: string, key: string): boolean {
    if (this.plainKeysOf(name).some((known) => known.key === key)) return true;
    return includesName(this.hashedByKey.get(key), name) || Boolean(this.shared?.vouchesFor(name, key));
  }

  hasKeyOfType(name: string, type: string): boolean {
    if (this.plainKeysOf(name).some((known) => known.type === type)) return true;
    return Boolean(this.shared?.hasKeyOfType(name, type)) || includesName(this.hashedByType.get(type), name);
  }

  /** Tries every hashed line, so it is for the rare case. */
  keysOf(name: string): KnownKey[] {
    const hashed = this.hashed.filter((known) => names(known, name));
    return [...this.plainKeysOf(name), ...hashed, ...(this.shared?.keysOf(name) ?? [])];
  }

  private plainKeysOf(name: string): KnownKey[] {
    const exact = this.byName.get(name.toLowerCase()) ?? [];
    return [...exact, ...this.patterned.filter((known) => names(known, name))];
  }
}
