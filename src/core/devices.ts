// A host's GPUs and network adapters.

import type { Environment } from './byte-text.ts';
import type { Ranges } from './ranges.ts';

export interface Device {
  /** Its PCI address, such as 0000:c1:00.0. Where the host hides that, some other name. */
  readonly id: string;
  /** The PCI root and the bridges above it. */
  readonly path: readonly string[];
  /** The kernel's numbers of the CPUs nearest to it. Empty if none is nearer than another. */
  readonly cpus: Ranges;
}

export type GpuVendor = 'nvidia' | 'amd' | 'intel';

export interface Gpu extends Device {
  readonly vendor: GpuVendor;
  readonly uuid?: string;
  /** Intel's driver may count each tile of a card as a device. */
  readonly tiles?: number;
}

export interface Adapter extends Device {
  /** mlx5_0, or eth0. */
  readonly name: string;
  readonly isRdma: boolean;
  readonly isUp: boolean;
}

export interface HostDevices {
  /** Those that may be opened. Each vendor's are in the order in which its variable counts them. */
  readonly gpus: readonly Gpu[];
  readonly adapters: readonly Adapter[];
  /** Those of the daemon's login that choose GPUs, as a scheduler sets them. */
  readonly variables: Environment;
}

/** What a rank is given. */
export interface RankDevices {
  /** By id. */
  readonly gpus: readonly string[];
  /** Its nearest RDMA adapter. */
  readonly nic?: string;
  /** These make the vendor's library open those GPUs. */
  readonly variables?: Environment;
}

/** How a vendor's library is told which GPUs to use. */
export interface GpuVariables {
  /** Lists the host's GPUs by number or UUID. */
  readonly list: string;
  /** Each of these would choose again, among those listed. */
  readonly within: readonly string[];
  /** Has the library count the GPUs as we do. */
  readonly order: Environment;
}

/** In order of preference: a host with GPUs of two vendors has the second's only for its screen. */
export const GPU_VARIABLES: Readonly<Record<GpuVendor, GpuVariables>> = {
  nvidia: { list: 'CUDA_VISIBLE_DEVICES', within: [], order: { CUDA_DEVICE_ORDER: 'PCI_BUS_ID' } },
  amd: {
    list: 'ROCR_VISIBLE_DEVICES',
    within: ['HIP_VISIBLE_DEVICES', 'CUDA_VISIBLE_DEVICES', 'GPU_DEVICE_ORDINAL'],
    order: {},
  },
  intel: { list: 'ZE_AFFINITY_MASK', within: [], order: { ZE_ENABLE_PCI_ID_DEVICE_ORDER: '1' } },
};

/** Unless this is COMPOSITE, ZE_AFFINITY_MASK counts tiles and not cards. */
export const INTEL_HIERARCHY = 'ZE_FLAT_DEVICE_HIERARCHY';

export const PCI_VENDORS: Readonly<Record<string, GpuVendor>> = {
  '10de': 'nvidia',
  '1002': 'amd',
  '8086': 'intel',
};

export function gpuVariablesIn(environment: Environment): Environment {
  const names = Object.values(GPU_VARIABLES).flatMap(({ list, within }) => [list, ...within]);
  return Object.fromEntries(
    [...names, INTEL_HIERARCHY].flatMap((name) => {
      const value = environment[name];
      return value === undefined ? [] : [[name, value]];
    }),
  );
}
