// What ssh_config says about one host, by OpenSSH's rules. `ssh -G` would tell us, at a process for each host.

import type { HostAddress } from '../../core/host.ts';
import type { Criterion, Directive } from './config-file.ts';

/** For any other keyword the first value wins. */
const CUMULATIVE = new Set(['identityfile', 'certificatefile', 'sendenv']);

export interface HostConfig {
  /** By keyword in lower case. */
  readonly options: ReadonlyMap<string, readonly string[]>;
  readonly hostName: string;
  readonly user: string;
  /** If set, `options` is a guess, because this is for OpenSSH alone to judge. */
  readonly opaque: string | undefined;
}

export function resolveConfig(
  directives: readonly Directive[],
  host: HostAddress,
  localUser: string,
): HostConfig {
  const options = new Map<string, readonly string[]>();
  if (host.user !== undefined) options.set('user', [host.user]);
  if (host.port !== undefined) options.set('port', [String(host.port)]);
  let opaque: string | undefined;
  let wantsFinalPass = false;
  /** Set during the final pass, in which Host and Match see this name. */
  let finalName: string | undefined;

  const user = (): string => options.get('user')?.[0] ?? localUser;
  const hostName = (): string => {
    const name = options
      .get('hostname')?.[0]
      ?.replace(/%[h%]/g, (token) => (token === '%h' ? host.name : '%'));
    // An IPv6 address keeps its case, for the sake of its zone's.
    const chosen = finalName ?? name ?? host.name;
    return chosen.includes(':') ? chosen : chosen.toLowerCase();
  };

  function holds({ attribute, argument = '', matches }: Criterion): boolean | undefined {
    if (attribute === 'all') return true;
    // FreeIPA's client is configured behind this.
    if (attribute === 'exec') return /^((\/usr)?\/bin\/)?true$/.test(argument) || undefined;
    if (attribute === 'final' || attribute === 'canonical') return finalName !== undefined;
    if (attribute === 'host') return matches(hostName().toLowerCase());
    if (attribute === 'originalhost') return matches(host.name.toLowerCase());
    if (attribute === 'user') return matches(user());
    return attribute === 'localuser' ? matches(localUser) : undefined;
  }

  function applies(criteria: readonly Criterion[]): boolean {
    if (criteria.some((criterion) => holds(criterion) === criterion.negated)) return false;
    const unknown = criteria.find((criterion) => holds(criterion) === undefined);
    if (unknown) opaque ??= `Match ${unknown.attribute}`;
    return true;
  }

  function set(keyword: string, values: readonly string[]): void {
    const earlier = options.get(keyword);
    if (!earlier) options.set(keyword, values);
    else if (CUMULATIVE.has(keyword)) options.set(keyword, [...new Set([...earlier, ...values])]);
  }

  /** A file that is included from a block that does not apply is still read, for its Match final. */
  function walk(file: readonly Directive[], reachable: boolean): void {
    let active = reachable;
    for (const directive of file) {
      switch (directive.kind) {
        case 'host':
          active = reachable && directive.matches(finalName ?? host.name);
          break;
        case 'match':
          wantsFinalPass ||= directive.criteria.some(({ attribute }) => attribute === 'final');
          active = reachable && applies(directive.criteria);
          break;
        case 'include':
          walk(directive.directives, active);
          break;
        case 'option':
          if (active) set(directive.keyword, directive.values);
          break;
        case 'opaque':
          opaque ??= directive.what;
      }
    }
  }

  walk(directives, true);
  if (wantsFinalPass) {
    finalName = hostName();
    walk(directives, true);
  }
  return { options, hostName: hostName(), user: user(), opaque };
}
