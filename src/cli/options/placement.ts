// Builds the placement request: the policy, and each part's size and hosts.

import { readable } from '../../core/byte-text.ts';
import { MAX_HOSTS, MAX_RANKS } from '../../core/limits.ts';
import { integer, parseValue } from '../../core/params/param.ts';
import { UserError } from '../../core/user-error.ts';
import { readLsfAffinity } from '../../rmaps/hosts/allocation.ts';
import { readRankfile, type PinnedRanks } from '../../rmaps/hosts/rankfile.ts';
import { hostsOf } from '../../rmaps/index.ts';
import { userFile } from '../../rmaps/lines.ts';
import type { AppRequest, PlacementRequest, Policy } from '../../rmaps/request.ts';
import type { Context } from './context.ts';
import { HostLists, namesHosts } from './host-lists.ts';
import { choosePolicy, type PolicyChoice } from './policy.ts';
import { has, valueOf, type Given } from './scan.ts';

function sizeOf(options: readonly Given[]): number | undefined {
  const given = readable(valueOf(options, 'np') ?? '0');
  return parseValue(integer(0, '', 0, MAX_RANKS), '-np', given) || undefined;
}

/** From a rankfile, or from LSF if the user has left placement to it. */
function pinnedRanksOf(
  context: Context,
  choice: PolicyChoice,
  { allocation }: HostLists,
): PinnedRanks | undefined {
  const { options, settings, environment, cwd } = context;
  if (choice.rankfile !== undefined) {
    const numbering = settings.get('rmaps_rank_file_physical') ? 'physical' : 'logical';
    return readRankfile(userFile('rankfile', cwd, choice.rankfile), numbering);
  }
  if (!allocation || choice.isChosen || namesHosts(options) || has(options, 'check-links')) return undefined;
  return readLsfAffinity(environment, cwd);
}

function withPins(policy: Policy, { pins }: PinnedRanks, { settings }: Context): Policy {
  const to = settings.isOnCommandLine('hwloc_base_binding_policy') ? policy.bindTo?.to : undefined;
  if (policy.cpusPerRank || (to && !['none', 'core', 'hwthread'].includes(to)))
    settings.warnings.add(`${pins.origin} gives each rank its CPUs, so --bind-to and PE have no effect`);
  return {
    ...policy,
    spread: { kind: 'seq' },
    cpusPerRank: undefined,
    domains: undefined,
    pins: to === 'none' ? undefined : pins,
  };
}

/** `parts` holds each part's own options, and `shared` those whose hosts serve a part that names none. */
export function buildPlacement(
  context: Context,
  parts: readonly (readonly Given[])[],
  shared: readonly Given[],
): PlacementRequest {
  const hostLists = new HostLists(context, parts.length > 1);
  const choice = choosePolicy(context, hostLists);
  const pinned = pinnedRanksOf(context, choice, hostLists);

  let firstRank = 0;
  const apps = parts.map((own, part): AppRequest => {
    const size = sizeOf(own);
    if (!size && parts.length > 1 && choice.policy.spread.kind !== 'ppr')
      throw new UserError(
        `part ${part + 1} of the command has no -np; with several programs, each needs its own`,
      );
    const chain = hostLists.chainOf(own, shared, part, choice.sequenceFile);
    if (!pinned) return { size, lists: hostLists.orThisHost(chain) };
    const { origin, slots } = pinned.pins;
    const entries = pinned.entries.slice(firstRank, size && firstRank + size);
    firstRank += size ?? 0;
    if (firstRank > slots.length) throw new UserError(`${origin} has no line for rank ${slots.length}`);
    return {
      size,
      lists: hostLists.extend(chain, `ranks ${part}`, () => ({ origin, entries, bare: 'one' })),
    };
  });

  const { lists } = hostLists;
  const request = { lists, apps, policy: pinned ? withPins(choice.policy, pinned, context) : choice.policy };
  const isLong = lists.reduce((sum, list) => sum + list.entries.length, 0) > MAX_HOSTS;
  if (isLong && hostsOf(request).length > MAX_HOSTS)
    throw new UserError(`a job has at most ${MAX_HOSTS} hosts`);
  return request;
}
