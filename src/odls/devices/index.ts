// Finds this host's devices. No vendor's library is loaded.

import type { Environment } from '../../core/byte-text.ts';
import { gpuVariablesIn, type Adapter, type HostDevices } from '../../core/devices.ts';
import type { Sysfs } from '../sysfs.ts';
import { findGpus } from './gpus.ts';
import { inNameOrder, locateDevice, nowhere } from './pci.ts';

const RDMA = '/sys/class/infiniband';
const NETWORK = '/sys/class/net';

export function findRdmaAdapters(sysfs: Sysfs): Adapter[] {
  return inNameOrder(sysfs.list(RDMA)).map((name) => {
    const ports = `${RDMA}/${name}/ports`;
    const isUp = sysfs.list(ports).some((port) => sysfs.read(`${ports}/${port}/state`).endsWith('ACTIVE'));
    return { ...(locateDevice(sysfs, `${RDMA}/${name}`) ?? nowhere(name)), name, isRdma: true, isUp };
  });
}

function findInterfaces(sysfs: Sysfs): Adapter[] {
  return inNameOrder(sysfs.list(NETWORK)).flatMap((name) => {
    const place = locateDevice(sysfs, `${NETWORK}/${name}`);
    return place
      ? { ...place, name, isRdma: false, isUp: sysfs.read(`${NETWORK}/${name}/operstate`) === 'up' }
      : [];
  });
}

export function findDevices(sysfs: Sysfs, login: Environment): HostDevices {
  return {
    gpus: findGpus(sysfs),
    adapters: [...findRdmaAdapters(sysfs), ...findInterfaces(sysfs)],
    variables: gpuVariablesIn(login),
  };
}
