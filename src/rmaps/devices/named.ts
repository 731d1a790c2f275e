// The devices that --map-by dist and Hydra's -bind-to name.

import type { Device } from '../../core/devices.ts';
import type { Machine } from '../request.ts';

/** `name` is an adapter's own, `pci:ADDRESS`, or a kind that a number may follow: gpu, ib, hfi, en, eth or hsn. */
export function devicesNamed({ devices }: Machine, name: string): readonly Device[] {
  const { gpus = [], adapters = [] } = devices ?? {};
  const exact = adapters.filter((adapter) => adapter.name === name);
  if (exact.length > 0) return exact;
  if (name.startsWith('pci:')) return [...gpus, ...adapters].filter(({ id }) => id.endsWith(name.slice(4)));
  const [, kind = '', number] = /^(gpu|ib|hfi|en|eth|hsn)(\d*)$/.exec(name) ?? [];
  const ofKind = adapters.filter((adapter) => {
    if (kind === 'ib') return adapter.isRdma;
    return kind === 'en' || kind === 'eth'
      ? adapter.name.startsWith('e')
      : kind && adapter.name.startsWith(kind);
  });
  const all = kind === 'gpu' ? gpus : ofKind;
  return number ? all.slice(Number(number), Number(number) + 1) : all;
}
