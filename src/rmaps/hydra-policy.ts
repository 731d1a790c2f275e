// The words of -bind-to and -map-by, as Hydra reads them.

import { levelNamed, parseCount, parseCpuSet } from './policy.ts';
import type { Domains, Objects } from './request.ts';

export const HYDRA_DEVICE = /^(pci:[\da-f:.]+|(?:gpu|ib|en|eth|hfi|hsn)\d*)(?::(\d+))?$/;

/** Undefined for words that are not Hydra's. */
export function parseObjects(text: string): Objects | undefined {
  const [, name = '', count = '1'] = /^(\w+)(?::(\d+))?$/.exec(text) ?? [];
  const level = levelNamed(
    name.replace(/^l([1-3])[diu]cache$/, 'l$1cache').replace(/^l[45]u?d?cache$/, 'socket'),
  );
  return level && { level, count: parseCount('the count', count) };
}

/** Undefined for words that are not Hydra's, and for `none`. */
export function parseHydraBinding(text: string, map: Objects | undefined): Domains | undefined {
  if (text === 'rr') return { kind: 'round robin' };
  const [, name, count = '1'] = HYDRA_DEVICE.exec(text) ?? [];
  if (name) return { kind: 'devices', name, count: parseCount('the count', count) };
  if (text.startsWith('user:')) {
    const lists = text.slice('user:'.length).split(',');
    return {
      kind: 'listed',
      cpus: lists.map((list) => parseCpuSet(list.replaceAll('+', ','))),
      repeats: false,
    };
  }
  const bind = parseObjects(text);
  return bind && { kind: 'hydra', bind, map: map ?? bind };
}
