// Builds the placement request: each part's size, and the lists of hosts that it chooses from.

import { readable, type ByteText, type Environment } from '../../core/byte-text.ts';
import { MAX_HOSTS, MAX_RANKS } from '../../core/limits.ts';
import { integer, parseValue } from '../../core/params/param.ts';
import { UserError } from '../../core/user-error.ts';
import { readAllocation, readLsfAffinity } from '../../rmaps/hosts/allocation.ts';
import { readHostfile } from '../../rmaps/hosts/hostfile.ts';
import { parseHostOption } from '../../rmaps/hosts/mention.ts';
import { narrow } from '../../rmaps/hosts/narrow.ts';
import { readRankfile, type PinnedRanks } from '../../rmaps/hosts/rankfile.ts';
import { hostsOf } from '../../rmaps/index.ts';
import { userFile, within } from '../../rmaps/lines.ts';
import type { AppRequest, HostList, PlacementRequest, Policy } from '../../rmaps/request.ts';
import { choosePolicy, type PolicyChoice } from './policy.ts';
import { has, valueOf, valuesOf, type Given } from './scan.ts';
import type { Settings } from './settings.ts';

export interface Context {
  /** The options of the whole command. */
  readonly options: readonly Given[];
  readonly settings: Settings;
  readonly environment: Environment;
  readonly cwd: ByteText;
}

const THIS_HOST: HostList = {
  origin: "this host's CPUs",
  entries: [{ address: { name: 'localhost' } }],
  bare: 'all',
  implicit: true,
};

/** The request's lists. Parts that say the same thing share one list, and so share its slots. */
class HostLists {
  readonly lists: HostList[] = [];
  private readonly known = new Map<string, number>();

  /** Adds to `chain` a list that chooses from its last. */
  extend(chain: readonly number[], key: string, read: () => HostList): number[] {
    const fullKey = `${chain.join()} ${key}`;
    if (!this.known.has(fullKey))
      this.known.set(fullKey, this.lists.push(narrow(read(), this.lists[chain.at(-1)!])) - 1);
    return [...chain, this.known.get(fullKey)!];
  }
}

function hostfileOf(options: readonly Given[]): ByteText | undefined {
  const [path, other] = new Set(valuesOf(options, 'hostfile', 'f'));
  if (other !== undefined)
    throw new UserError(`give one hostfile, not both ${readable(path!)} and ${readable(other)}`);
  return path;
}

function readHostOption(origin: string, text: ByteText): HostList {
  return within(() => origin, () => parseHostOption(origin, readable(text))); // prettier-ignore
}

/** To Hydra a host with no count has one slot, which sets how many ranks it takes at a time. */
const asHydra = (list: HostList): HostList => ({ ...list, bare: 'one' });

function hydraHostfileOf({ options, settings, environment }: Context): ByteText | undefined {
  const isNamed = has(options, 'host', 'hosts', 'hostfile', 'f') || settings.bytes('orte_default_hostfile');
  return isNamed ? undefined : environment.HYDRA_HOST_FILE || environment.I_MPI_HYDRA_HOST_FILE || undefined;
}

function defaultHosts(context: Context): HostList | undefined {
  const { settings, cwd } = context;
  const hydra = hydraHostfileOf(context);
  const path = hydra ?? settings.bytes('orte_default_hostfile');
  const hosts = settings.bytes('orte_default_dash_host');
  if (path && path !== 'none') {
    const list = readHostfile(userFile('hostfile', cwd, path));
    return { ...(hydra ? asHydra(list) : list), implicit: true };
  }
  return hosts ? { ...readHostOption('orte_default_dash_host', hosts), implicit: true } : undefined;
}

function sizeOf(options: readonly Given[]): number | undefined {
  const given = valueOf(options, 'np');
  return given === undefined
    ? undefined
    : parseValue(integer(0, '', 0, MAX_RANKS), '-np', readable(given)) || undefined;
}

function pinnedRanksOf(
  context: Context,
  { rankfile, isChosen }: PolicyChoice,
  allocation?: HostList,
): PinnedRanks | undefined {
  const { options, settings, environment, cwd } = context;
  if (rankfile !== undefined) {
    const numbering = settings.get('rmaps_rank_file_physical') ? 'physical' : 'logical';
    return readRankfile(userFile('rankfile', cwd, rankfile), numbering);
  }
  const isOverridden =
    isChosen ||
    has(
      options,
      'host',
      'hosts',
      'hostfile',
      'f',
      'oversubscribe',
      'nolocal',
      'check-links',
      'dvm',
      'dvm-name',
    );
  return allocation?.origin.includes('LSF') && !isOverridden ? readLsfAffinity(environment, cwd) : undefined;
}

/** `parts` holds each part's own options, and `shared` those whose hosts serve a part that names none. */
export function buildPlacement(
  context: Context,
  parts: readonly (readonly Given[])[],
  shared: readonly Given[],
): PlacementRequest {
  const { options, settings, environment, cwd } = context;
  const allocation = readAllocation(environment, cwd, settings.get('ras'));
  const choice = choosePolicy(options, settings, !allocation && hydraHostfileOf(context) !== undefined);
  const pinned = pinnedRanksOf(context, choice, allocation);
  const hostLists = new HostLists();
  const base = allocation ? hostLists.extend([], 'allocation', () => allocation) : [];
  let fallback: HostList | undefined | null = null;

  const chainOf = (own: readonly Given[], index: number): number[] => {
    let chain = base;
    const path = choice.sequenceFile ?? hostfileOf(own) ?? hostfileOf(shared);
    if (path !== undefined) {
      const read = (): HostList => readHostfile(userFile('hostfile', cwd, path));
      const isHydra = valuesOf(options, 'f').includes(path) && !allocation;
      chain = hostLists.extend(chain, `file ${path}`, () => (isHydra ? asHydra(read()) : read()));
    }
    // The first part's -H chooses for that part alone, where there is something wider to choose from.
    const isOwn = has(own, 'host', 'hosts');
    const inherits =
      !hostfileOf(own) && (chain.length === 0 || has(shared, 'hosts') || !parts.includes(shared));
    const hosts = valuesOf(isOwn ? own : inherits ? shared : [], 'host', 'hosts');
    if (hosts.length > 0) {
      const read = (): HostList =>
        readHostOption(has(isOwn ? own : shared, 'hosts') ? '-hosts' : '-H', hosts.join());
      const isHydra = has(isOwn ? own : shared, 'hosts') && chain.length === 0;
      return hostLists.extend(chain, isOwn && own !== shared ? `part ${index}` : 'shared', () =>
        isHydra ? asHydra(read()) : read(),
      );
    }
    if (chain.length > 0) return chain;
    if (fallback === null) fallback = defaultHosts(context);
    return pinned && !fallback ? [] : hostLists.extend([], 'default', () => fallback ?? THIS_HOST);
  };

  let firstRank = 0;
  const apps = parts.map((own, index): AppRequest => {
    const size = sizeOf(own);
    if (!size && parts.length > 1 && choice.policy.spread.kind !== 'ppr')
      throw new UserError(
        `part ${index + 1} of the command has no -np; with several programs, each needs its own`,
      );
    const chain = chainOf(own, index);
    if (!pinned) return { size, lists: chain };
    const { origin, slots } = pinned.pins;
    const entries = pinned.entries.slice(firstRank, size && firstRank + size);
    if ((firstRank += size ?? 0) > slots.length)
      throw new UserError(`${origin} has no line for rank ${slots.length}`);
    return {
      size,
      lists: hostLists.extend(chain, `ranks ${index}`, () => ({ origin, entries, bare: 'one' })),
    };
  });

  const pins =
    choice.policy.bindTo?.to === 'none' && settings.isOnCommandLine('hwloc_base_binding_policy')
      ? undefined
      : pinned?.pins;
  const policy: Policy = pinned ? { ...choice.policy, spread: { kind: 'seq' }, pins } : choice.policy;
  const request = { lists: hostLists.lists, apps, policy };
  const isLong = hostLists.lists.reduce((sum, list) => sum + list.entries.length, 0) > MAX_HOSTS;
  if (isLong && hostsOf(request).length > MAX_HOSTS)
    throw new UserError(`a job has at most ${MAX_HOSTS} hosts`);
  return request;
}
