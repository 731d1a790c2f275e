// Finds the GPUs that this process may open, from what their kernel drivers publish. A container or a
// scheduler's cgroup takes a GPU away by denying its device file.

import type { Gpu } from '../../core/devices.ts';
import type { Sysfs } from '../sysfs.ts';
import { byAddress, inNameOrder, locateDevice, nowhere, pciFolder } from './pci.ts';

const NVIDIA = '/proc/driver/nvidia/gpus';
const KFD_NODES = '/sys/class/kfd/kfd/topology/nodes';
const DRM = '/sys/class/drm';
const INTEL = '0x8086';
/** Where a processor's own graphics always are. */
const INTEL_INTEGRATED = '0000:00:02.0';

function nvidiaGpus(sysfs: Sysfs): Gpu[] {
  const described = sysfs.list(NVIDIA).map((address) => {
    const text = sysfs.read(`${NVIDIA}/${address}/information`);
    const file = `nvidia${/^Device Minor:\s*(\d+)/m.exec(text)?.[1]}`;
    return { address, file, uuid: /^GPU UUID:\s*(GPU-[\da-f-]+)/m.exec(text)?.[1] };
  });
  const files = sysfs
    .list('/dev')
    .filter((file) => /^nvidia\d+$/.test(file) && sysfs.mayOpen(`/dev/${file}`));
  return files
    .flatMap((file): Gpu[] => {
      // A sandbox may show nothing but the device files. A privileged container may have files of absent GPUs.
      if (described.length === 0) return [{ ...nowhere(file), vendor: 'nvidia' }];
      return described
        .filter((gpu) => gpu.file === file)
        .map(({ address, uuid }) => ({
          ...(locateDevice(sysfs, pciFolder(address)) ?? nowhere(address)),
          vendor: 'nvidia',
          uuid,
        }));
    })
    .sort(byAddress);
}

const hex = (value: number | bigint, digits: number): string => value.toString(16).padStart(digits, '0');

/** ROCm counts them in the order of their nodes, which need not be that of their addresses. */
function amdGpus(sysfs: Sysfs): Gpu[] {
  return inNameOrder(sysfs.mayOpen('/dev/kfd') ? sysfs.list(KFD_NODES) : []).flatMap((node): Gpu[] => {
    const text = sysfs.read(`${KFD_NODES}/${node}/properties`);
    const property = (name: string): bigint =>
      BigInt(new RegExp(`^${name} (\\d+)`, 'm').exec(text)?.[1] ?? 0);
    if (!property('simd_count') || !sysfs.mayOpen(`/dev/dri/renderD${property('drm_render_minor')}`))
      return [];
    const location = Number(property('location_id'));
    const slot = `${hex(property('domain'), 4)}:${hex(location >> 8, 2)}:${hex((location >> 3) & 31, 2)}`;
    // The partitions of one card have function numbers that are on no bus.
    const id = `${slot}.${location & 7}`;
    const place = locateDevice(sysfs, pciFolder(id)) ?? locateDevice(sysfs, pciFolder(`${slot}.0`));
    return [{ ...(place ?? nowhere(id)), id, vendor: 'amd', uuid: `GPU-${hex(property('unique_id'), 16)}` }];
  });
}

/** The xe driver has a folder for each tile, and i915 one for each tile's engines. */
function countTiles(sysfs: Sysfs, folder: string): number {
  const card = sysfs.list(`${folder}/drm`).find((name) => name.startsWith('card'));
  const names = [...sysfs.list(folder), ...sysfs.list(`${folder}/drm/${card}/gt`)];
  return Math.max(1, names.filter((name) => /^(tile|gt)\d+$/.test(name)).length);
}

function intelGpus(sysfs: Sysfs): Gpu[] {
  return sysfs
    .list('/dev/dri')
    .filter((file) => file.startsWith('renderD') && sysfs.read(`${DRM}/${file}/device/vendor`) === INTEL)
    .filter((file) => sysfs.mayOpen(`/dev/dri/${file}`))
    .flatMap((file) => locateDevice(sysfs, `${DRM}/${file}/device`) ?? [])
    .map((place): Gpu => {
      const tiles = place.id === INTEL_INTEGRATED ? 1 : countTiles(sysfs, pciFolder(place.id));
      return { ...place, vendor: 'intel', tiles };
    })
    .sort(byAddress);
}

export const findGpus = (sysfs: Sysfs): Gpu[] => [
  ...nvidiaGpus(sysfs),
  ...amdGpus(sysfs),
  ...intelGpus(sysfs),
];
