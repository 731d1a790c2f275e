// Intel MPI's words for binding: the I_MPI_PIN variables, and -cpu-bind.

import { readable } from '../../core/byte-text.ts';
import { flag, parseValue } from '../../core/params/param.ts';
import { UserError, within } from '../../core/user-error.ts';
import { levelNamed, parseCount, parseCpuSet } from '../../rmaps/policy.ts';
import type { Domains, IntelDomains, Level, Policy } from '../../rmaps/request.ts';
import type { Context } from './context.ts';
import { valueOf } from './scan.ts';

const ORDERS = ['bunch', 'compact', 'scatter', 'spread'] as const;
const LEVELS: Readonly<Record<string, Level>> = {
  sock: 'package',
  cache1: 'core',
  cache2: 'core',
  cache3: 'l3cache',
  cache: 'l3cache',
};
const PROCESSOR_SETS: Readonly<Record<string, Level>> = {
  all: 'hwthread',
  allcores: 'core',
  allsocks: 'package',
  allsockets: 'package',
};

const parseSize = (text: string): number => parseCount('the size', text);

function parseOrder(text: string): IntelDomains['order'] {
  const order = ORDERS.find((name) => name === (text === 'range' ? 'bunch' : text));
  if (!order) throw new UserError(`the order is one of range, ${ORDERS.join(', ')}`);
  return order;
}

/** Bit n of a mask is the kernel's CPU n. */
function parseMask(mask: string): number[] {
  if (!/^(0x)?0*[1-9a-f][\da-f]{0,1023}$/i.test(mask))
    throw new UserError(`"${mask}" is not a mask of CPUs like 0xff00`);
  const bits = [...BigInt(`0x${mask.replace(/^0x/i, '')}`).toString(2)].reverse();
  return bits.flatMap((bit, cpu) => (bit === '1' ? cpu : []));
}

function parseDomain(text: string, base: IntelDomains, threads: string | undefined): Domains {
  const masks = /^\[(.*)\]$/.exec(text)?.[1];
  if (masks !== undefined)
    return { kind: 'listed', cpus: masks.split(',').map((mask) => parseMask(mask.trim())), repeats: true };
  const [name = '', layout = 'compact'] = text.toLowerCase().split(':');
  if (!['compact', 'platform', 'scatter'].includes(layout))
    throw new UserError('the layout is compact, platform or scatter');
  const order = layout === 'scatter' ? layout : base.order;
  if (name === 'auto' || (name === 'omp' && !threads)) return { ...base, order };
  // OMP_NUM_THREADS may list a count for each level of nesting.
  if (name === 'omp') return { ...base, order, size: parseSize(threads?.split(',')[0] ?? '') };
  const size = /^\d+$/.test(name) ? parseSize(name) : (LEVELS[name] ?? levelNamed(name));
  if (!size)
    throw new UserError('give core, socket, numa, node, cache1 to cache3, a number, omp, auto or [masks]');
  return { ...base, order, size };
}

function parseProcessorList(text: string, base: IntelDomains): Domains {
  if (/^\d/.test(text)) return { kind: 'listed', cpus: parseCpuSet(text).map((cpu) => [cpu]), repeats: true };
  const [, set = 'allcores', order] = /^(all[a-z]*)?(?::?map=(\w+))?$/.exec(text) ?? [undefined, ''];
  const size = PROCESSOR_SETS[set];
  if (!size)
    throw new UserError(
      'give a list of CPUs, or all, allcores or allsocks with :map=ORDER; grain, shift and offsets are not supported',
    );
  return { ...base, size, order: order ? parseOrder(order) : 'compact', isNarrowed: true };
}

function parseCpuBind(text: string, base: IntelDomains): Domains {
  if (!text.startsWith('list:')) return { ...base, size: parseSize(text) };
  return { kind: 'listed', cpus: text.split(':').slice(1).map(parseCpuSet), repeats: true };
}

/** Empty if nothing was asked for. */
export function intelPinning({
  options,
  launcherVariables,
  reading,
}: Context): Pick<Policy, 'domains' | 'bindTo'> {
  function read<Value>(name: string, parse: (text: string) => Value): Value | undefined {
    const text = reading.heeds('intel') ? readable(launcherVariables[name] ?? '').trim() : '';
    return text ? within(`${name}=${text}`, () => parse(text)) : undefined;
  }
  const order = read('I_MPI_PIN_ORDER', parseOrder);
  const excluded = read('I_MPI_PIN_PROCESSOR_EXCLUDE_LIST', parseCpuSet);
  const isByCore = read('I_MPI_PIN_CELL', (cell) => {
    if (cell !== 'core' && cell !== 'unit') throw new UserError('give core or unit');
    return cell === 'core';
  });
  const base: IntelDomains = { kind: 'intel', size: 'auto', order: order ?? 'bunch', excluded, isByCore };

  const cpuBind = valueOf(options, 'cpu-bind');
  if (cpuBind !== undefined)
    return { domains: within('-cpu-bind', () => parseCpuBind(readable(cpuBind), base)) };
  // An enclosing job of ours has set I_MPI_PIN=0 for the library.
  const isOn =
    'ORTE_JOB' in launcherVariables || read('I_MPI_PIN', (text) => parseValue(flag(true, ''), 'it', text));
  if (isOn === false) return { bindTo: { to: 'none', whenOverloaded: 'share' } };
  const domains =
    read('I_MPI_PIN_DOMAIN', (text) => parseDomain(text, base, launcherVariables.OMP_NUM_THREADS)) ??
    read('I_MPI_PIN_PROCESSOR_LIST', (text) => parseProcessorList(text, base)) ??
    read('I_MPI_PIN_PROCS', (text) => parseProcessorList(text, base));
  return { domains: domains ?? (order || excluded || isByCore ? base : undefined) };
}
