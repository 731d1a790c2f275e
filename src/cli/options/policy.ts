// Settles the policy of mapping and binding from options and parameters, which may overlap or disagree.

import { readable, toByteText, type ByteText } from '../../core/byte-text.ts';
import { MAX_RANKS, MAX_RANKS_PER_HOST } from '../../core/limits.ts';
import type { ParamName } from '../../core/params/index.ts';
import { flag, integer, parseValue } from '../../core/params/param.ts';
import { UserError } from '../../core/user-error.ts';
import { parseSlots } from '../../rmaps/hosts/mention.ts';
import {
  levelNamed,
  parseBindTo,
  parseCount,
  parseCpuSet,
  parseMapBy,
  parseRankBy,
  type MapBy,
} from '../../rmaps/policy.ts';
import { HYDRA_DEVICE, parseHydraBinding, parseObjects } from '../../rmaps/hydra-policy.ts';
import type { Domains, Policy, Spread, TurnSize } from '../../rmaps/request.ts';
import type { Context } from './context.ts';
import { hasMachineFile, type HostLists } from './host-lists.ts';
import { intelPinning } from './intel-pinning.ts';
import { has, valueOf } from './scan.ts';
import type { Settings } from './settings.ts';

export interface PolicyChoice {
  readonly policy: Policy;
  readonly rankfile?: ByteText;
  /** The hostfile of `--map-by seq:file=`. */
  readonly sequenceFile?: ByteText;
  /** Whether the user asked for any mapping or binding. */
  readonly isChosen: boolean;
}

const MAP_BY = 'rmaps_base_mapping_policy';
const BIND_TO = 'hwloc_base_binding_policy';

function isSequential(settings: Settings): boolean | undefined {
  return settings.parsed('rmaps', (text) => {
    if (!/^(seq|round_robin|ppr|rank_file|\^.*)?$/.test(text))
      throw new UserError('choose seq, or use --map-by');
    return text === 'seq';
  });
}

/** Each of these settles how many ranks a host gets. The strongest wins; two on the command line clash. */
function chooseSpread(
  settings: Settings,
  mapping: MapBy,
  ppn: TurnSize | undefined,
): Spread | 'rankfile' | undefined {
  const perHost = settings.get('rmaps_base_n_pernode');
  const perPackage = settings.get('rmaps_base_n_persocket');
  const isCounted = mapping.spread?.kind === 'ppr' || mapping.spread?.kind === 'seq';
  const claims = new Map<ParamName, Spread | 'rankfile'>();
  if (perHost) claims.set('rmaps_base_n_pernode', { kind: 'ppr', count: perHost, per: 'node' });
  if (perPackage) claims.set('rmaps_base_n_persocket', { kind: 'ppr', count: perPackage, per: 'package' });
  if (isCounted || mapping.isRankfile) claims.set(MAP_BY, mapping.spread ?? 'rankfile');
  if (isSequential(settings)) claims.set('rmaps', { kind: 'seq' });
  if (settings.bytes('rmaps_rank_file_path') !== undefined) claims.set('rmaps_rank_file_path', 'rankfile');

  const explicit = [...claims].filter(([name]) => settings.isOnCommandLine(name));
  const sources = new Map(explicit.map(([name, claim]) => [JSON.stringify(claim), settings.sourceOf(name)]));
  if (ppn) sources.set(JSON.stringify({ kind: 'ppr', count: ppn, per: 'node' }), '-ppn');
  if (sources.size > 1)
    throw new UserError(`${[...sources.values()].join(' and ')} both say where ranks go; give one of them`);
  if (ppn) return { kind: 'cycle', count: ppn };
  return strongestClaim(settings, claims);
}

function strongestClaim<Claim>(settings: Settings, claims: Map<ParamName, Claim>): Claim | undefined {
  const name = settings.strongest([...claims.keys()]);
  return name && claims.get(name);
}

function chooseOversubscription(settings: Settings, mapping: MapBy): boolean | undefined {
  const claims = new Map<ParamName, boolean>();
  if (settings.get('rmaps_base_oversubscribe')) claims.set('rmaps_base_oversubscribe', true);
  if (settings.get('rmaps_base_no_oversubscribe')) claims.set('rmaps_base_no_oversubscribe', false);
  if (mapping.oversubscribe !== undefined) claims.set(MAP_BY, mapping.oversubscribe);
  return strongestClaim(settings, claims);
}

function parseDefaultSlots(text: string): Policy['defaultSlots'] {
  if (/^\d+$/.test(text)) return parseSlots('it', text);
  const level = levelNamed(text);
  if (!level) throw new UserError('give a number, cores, hwthreads, sockets or numas');
  return level;
}

function checkBinding({ bindTo, cpusPerRank, cpuSet }: Policy, isList = false): void {
  if ((isList || bindTo?.to === 'ordered') && !cpuSet)
    throw new UserError('--bind-to cpu-list needs --cpu-list');
  if (cpusPerRank && bindTo && !['core', 'hwthread', 'none'].includes(bindTo.to))
    throw new UserError(
      `PE=${cpusPerRank} binds ranks to cores or hardware threads, but --bind-to asks for ${bindTo.to}`,
    );
}

function parsePerHost(source: string, given: ByteText): TurnSize {
  if (given === 'all' || given === 'allcores') return given === 'all' ? 'hwthread' : 'core';
  return parseCount(source, readable(given));
}

function choosePerHost(context: Context, { allocation }: HostLists): TurnSize | undefined {
  const { options, launcherVariables, reading } = context;
  const given = valueOf(options, 'ppn');
  if (hasMachineFile(context)) return undefined;
  if (given !== undefined) return parsePerHost('-ppn', given);
  const { I_MPI_PERHOST: perHost, I_MPI_JOB_RESPECT_PROCESS_PLACEMENT: respect = '1' } = launcherVariables;
  if (!perHost || reading.dialect !== 'intel') return undefined;
  const isSchedulers =
    allocation && parseValue(flag(true, ''), 'I_MPI_JOB_RESPECT_PROCESS_PLACEMENT', readable(respect));
  return isSchedulers ? undefined : parsePerHost('I_MPI_PERHOST', perHost);
}

/** Undefined unless the line is read as Hydra does, and binds in Hydra's words. */
function chooseHydraBinding({ settings, reading }: Context): Domains | undefined {
  if (reading.dialect === 'openmpi') return undefined;
  const byDevice = settings.parsed(MAP_BY, (text) =>
    HYDRA_DEVICE.test(text) ? parseHydraBinding(text, undefined) : undefined,
  );
  if (byDevice) return byDevice;
  const map = settings.parsed(MAP_BY, (text) => (text === 'node' ? undefined : parseObjects(text)));
  if (!map && settings.bytes(MAP_BY) !== undefined) return undefined;
  return settings.parsed(BIND_TO, (text) => parseHydraBinding(text, map));
}

/** Hydra's `auto` and 0 assign none. */
function parseGpuCount(given: ByteText = '0'): number | undefined {
  if (given.toLowerCase() === 'auto') return undefined;
  return parseValue(integer(0, '', 0, MAX_RANKS_PER_HOST), '--gpus-per-rank', readable(given)) || undefined;
}

function parseUniverse(given: ByteText | undefined): Policy['universe'] {
  const word = given?.toUpperCase();
  if (word === undefined || word === 'SYSTEM' || word === 'INFINITE') return word;
  return parseValue(
    { ...integer(1, '', 1, MAX_RANKS), expected: 'SYSTEM, INFINITE or a number' },
    '-usize',
    readable(given ?? ''),
  );
}

export function choosePolicy(context: Context, hostLists: HostLists): PolicyChoice {
  const { options, settings, reading } = context;
  const isHydra = reading.dialect !== 'openmpi';
  const domains = chooseHydraBinding(context);
  const mapping = (domains ? undefined : settings.parsed(MAP_BY, parseMapBy)) ?? {};
  const binding = domains ? undefined : settings.parsed(BIND_TO, parseBindTo);
  const ppn = choosePerHost(context, hostLists);
  const counted = chooseSpread(settings, mapping, ppn);
  const byHydra: Spread = { kind: isHydra ? 'cycle' : 'fill' };
  const spread = counted === 'rankfile' ? ({ kind: 'seq' } as const) : (counted ?? mapping.spread ?? byHydra);
  let rankBy = settings.parsed('rmaps_base_ranking_policy', parseRankBy);
  // `-N 2 --map-by node` takes its counts from the one and its order from the other.
  if (counted && spread.kind !== 'seq' && mapping.spread?.kind === 'node')
    rankBy ??= { by: 'node', span: false };
  if (spread.kind === 'seq' && rankBy) {
    if (settings.isOnCommandLine('rmaps_base_ranking_policy'))
      throw new UserError('--rank-by cannot reorder ranks that a file places line by line');
    rankBy = undefined;
  }
  const bindTo = binding ? { to: binding.to, whenOverloaded: binding.whenOverloaded } : mapping.bindTo;
  const usesThreads = [bindTo?.to, mapping.mapBy, spread.kind === 'ppr' && spread.per].includes('hwthread');
  const cpusPerRank = mapping.cpusPerRank ?? (settings.get('rmaps_base_cpus_per_proc') || undefined);
  const isUnsaid = !domains && !bindTo && !cpusPerRank && !mapping.mapBy;
  const policy: Policy = {
    spread,
    mapBy: mapping.mapBy,
    cpusPerRank,
    gpusPerRank: parseGpuCount(valueOf(options, 'gpus-per-rank')),
    showsAllGpus: has(options, 'torch-env'),
    nearDevice: mapping.nearDevice,
    rankBy,
    bindTo,
    domains,
    ...(isUnsaid && intelPinning(context)),
    goesRoundAgain: isHydra,
    universe: parseUniverse(valueOf(options, 'usize')),
    oversubscribe: chooseOversubscription(settings, mapping),
    noLocal: mapping.noLocal ?? settings.get('rmaps_base_no_schedule_local'),
    skipsDeadHosts: settings.get('plm_skip_dead_hosts'),
    hwthreads: usesThreads || (mapping.hwthreads ?? settings.get('hwloc_base_use_hwthreads_as_cpus')),
    cpuSet: mapping.cpuSet ?? settings.parsed('hwloc_base_cpu_list', parseCpuSet),
    defaultSlots: settings.parsed('orte_set_default_slots', parseDefaultSlots),
  };
  checkBinding(policy, binding?.isList);
  const file = mapping.file === undefined ? undefined : toByteText(mapping.file);
  return {
    policy,
    rankfile: counted === 'rankfile' ? (file ?? settings.bytes('rmaps_rank_file_path')) : undefined,
    sequenceFile: counted === 'rankfile' ? undefined : file,
    isChosen: [
      counted,
      mapping.mapBy,
      policy.cpusPerRank,
      policy.gpusPerRank,
      rankBy,
      policy.bindTo,
      policy.domains,
      policy.cpuSet,
      policy.oversubscribe,
      policy.noLocal,
    ].some(Boolean),
  };
}
