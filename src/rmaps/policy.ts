// The words of --map-by, --rank-by, --bind-to and --cpu-set, as Open MPI 4 and 5 spell them.

import { defined } from '../core/assert.ts';
import { MAX_RANKS_PER_HOST } from '../core/limits.ts';
import { integer, parseValue } from '../core/params/param.ts';
import { parseRanges, valuesOf } from '../core/ranges.ts';
import { UserError } from '../core/user-error.ts';
import type { BindingRule, Level, Policy, Ranking, Spread } from './request.ts';

const LEVELS: readonly (readonly [RegExp, Level])[] = [
  [/^(node|board|machine)$/i, 'node'],
  [/^(socket|package|pack)s?$/i, 'package'],
  [/^numa(s|node)?$/i, 'numa'],
  [/^l3(cache)?$/i, 'l3cache'],
  [/^(cores?|l[12](cache)?)$/i, 'core'],
  [/^(hwthreads?|hwt|pu)$/i, 'hwthread'],
];
const OBJECTS = 'hwthread, core, l3cache, numa, socket';

export function levelNamed(name: string): Level | undefined {
  return LEVELS.find(([pattern]) => pattern.test(name))?.[1];
}

function unknown(what: string, word: string, choices: string): never {
  throw new UserError(`unknown ${what} "${word}"; choose from ${choices}`);
}

/** A number of ranks or objects on one host. */
export const parseCount = (source: string, given = ''): number =>
  parseValue(integer(1, '', 1, MAX_RANKS_PER_HOST), source, given);

/** In the order given, which `--bind-to cpu-list:ordered` follows. */
export function parseCpuSet(text: string): number[] {
  const cpus = new Set<number>();
  for (const item of text.split(',')) {
    const range = parseRanges(item);
    if (!range || defined(range[0])[1] > MAX_RANKS_PER_HOST)
      throw new UserError(`"${text}" is not a list of CPUs like 0-3,8`);
    for (const cpu of valuesOf(range)) cpus.add(cpu);
  }
  return [...cpus];
}

export interface MapBy extends Partial<Policy> {
  /** The file of `rankfile:file=` or `seq:file=`. */
  readonly file?: string;
  readonly isRankfile?: boolean;
  readonly span?: boolean;
}

function parseModifier(word: string): MapBy {
  const [, key = '', value] = defined(/^([^=]*)(?:=(.*))?$/s.exec(word));
  const name = key.toLowerCase();
  if (value !== undefined) {
    if (name === 'pe') return { cpusPerRank: parseCount('PE', value) };
    if (name === 'pe-list') return { cpuSet: parseCpuSet(value) };
    if (name === 'file') return { file: value };
    if (name === 'device') return { nearDevice: value };
  } else {
    if (name === 'span') return { span: true };
    if (name === 'oversubscribe' || name === 'nooversubscribe') return { oversubscribe: name[0] === 'o' };
    if (name === 'hwtcpus' || name === 'corecpus') return { hwthreads: name[0] === 'h' };
    if (name === 'inherit' || name === 'noinherit') return {};
    if (name === 'nolocal') return { noLocal: true };
    if (name === 'ordered') return { bindTo: { to: 'ordered', whenOverloaded: 'refuse' } };
  }
  const choices =
    'PE=n, SPAN, OVERSUBSCRIBE, NOOVERSUBSCRIBE, NOLOCAL, HWTCPUS, CORECPUS, PE-LIST=, ORDERED, FILE=';
  return unknown('modifier', word, choices);
}

/** Takes the policy's words from the front of `words`, and leaves its modifiers. */
function takeMapping(words: string[]): MapBy {
  if (defined(words[0]).includes('=')) return {};
  const name = defined(words.shift()).toLowerCase();
  if (name === '') return {};
  if (name === 'slot') return { mapBy: 'slot' };
  if (name === 'node') return { spread: { kind: 'node' }, mapBy: 'slot' };
  if (name === 'seq' || name === 'sequential') return { spread: { kind: 'seq' } };
  if (name === 'dist') {
    // Open MPI 4 writes dist:mlx5_0. With no name, or `auto`, it is the first RDMA adapter.
    const device = /^(?!span$|oversubscribe$)[\w.-]+$/i.test(words[0] ?? '') ? words.shift() : undefined;
    return { mapBy: 'slot', nearDevice: device && device !== 'auto' ? device : 'ib' };
  }
  if (name === 'rankfile') return { isRankfile: true };
  if (name !== 'ppr')
    return {
      mapBy:
        levelNamed(name) ?? unknown('policy', name, `slot, node, ${OBJECTS}, seq, ppr:N:object, dist:DEVICE`),
    };
  const [count, object = ''] = words.splice(0, 2);
  const spread: Spread = {
    kind: 'ppr',
    count: parseCount('N in ppr:N:object', count),
    per: /^gpus?$/i.test(object)
      ? 'gpu'
      : (levelNamed(object) ?? unknown('object', object, `node, gpu, ${OBJECTS}`)),
  };
  return { spread };
}

export function parseMapBy(text: string): MapBy {
  // A comma parts modifiers too, except within a list of CPUs.
  const words = text.split(/:|,(?!\d)/);
  const mapping = Object.assign(takeMapping(words), ...words.filter(Boolean).map(parseModifier)) as MapBy;
  if (mapping.isRankfile && mapping.file === undefined) throw new UserError('write rankfile:file=PATH');
  if (mapping.file !== undefined && !mapping.isRankfile && mapping.spread?.kind !== 'seq')
    throw new UserError('FILE= goes with seq or rankfile');
  return mapping.span && !mapping.spread ? { ...mapping, spread: { kind: 'span' } } : mapping;
}

export function parseRankBy(text: string): Ranking {
  const [name = '', ...modifiers] = text.toLowerCase().split(/[:,]/);
  for (const word of modifiers)
    if (word !== 'span' && word !== 'fill') unknown('modifier', word, 'SPAN, FILL');
  if (name === 'span') return { by: 'slot', span: true };
  const by = name === 'slot' || name === 'fill' ? name : levelNamed(name);
  if (!by) unknown('policy', name, `slot, node, ${OBJECTS}, fill, span`);
  return { by: modifiers.includes('fill') ? 'fill' : by, span: modifiers.includes('span') };
}

export function parseBindTo(text: string): BindingRule & { readonly isList: boolean } {
  const [name = '', ...modifiers] = text.toLowerCase().split(/[:,]/);
  const known = ['overload-allowed', 'overload', 'no-overload', 'if-supported', 'ordered', 'report'];
  for (const word of modifiers) if (!known.includes(word)) unknown('modifier', word, known.join(', '));
  const isList = /^cpu-?list$/.test(name);
  if (modifiers.includes('ordered') && !isList) throw new UserError('"ordered" goes with cpu-list');
  // A whole cpu-list is what ranks get when they have no CPUs of their own.
  let to: BindingRule['to'] | undefined =
    name === 'none' || isList ? 'none' : levelNamed(name === 'slot' ? 'core' : name);
  if (modifiers.includes('ordered')) to = 'ordered';
  return {
    to: to ?? unknown('policy', name, `none, ${OBJECTS}, cpu-list`),
    whenOverloaded: modifiers.some((word) => word.startsWith('overload')) ? 'share' : 'refuse',
    isList,
  };
}
