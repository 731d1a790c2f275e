// A host's devices as one job sees them.

import { parseEnvironment, type Environment } from '../core/byte-text.ts';
import { gpuVariablesIn, type HostDevices } from '../core/devices.ts';
import { sortEnvironment } from '../odls/forwarding.ts';
import { usesDevices } from '../rmaps/devices/assign.ts';
import { visibleGpus } from '../rmaps/devices/visible.ts';
import type { Machine } from '../rmaps/request.ts';
import type { JobRequest } from './request.ts';

export type DeviceView = (devices: HostDevices | undefined, isLocal: boolean) => Machine['devices'];

/** Whether the daemons must look for GPUs. */
export const asksForDevices = ({ placement, dryRun, displayMap }: JobRequest): boolean =>
  usesDevices(placement.policy) || dryRun !== undefined || displayMap;

/** A rank's variables are those of -x, else its host's own, else the caller's. */
export function deviceViewOf(request: JobRequest | undefined, hostname: string): DeviceView {
  if (!request || !asksForDevices(request))
    return (devices) => devices && { gpus: [], variables: {}, adapters: devices.adapters };
  const { everywhere, fallbacks, thisHost } = sortEnvironment(request.environment, hostname);
  const chosenIn = (...entries: readonly string[]): Environment => gpuVariablesIn(parseEnvironment(entries));
  const given = chosenIn(...everywhere, ...request.commands.flatMap(({ env }) => env));
  const [here, elsewhere] = [chosenIn(...thisHost), chosenIn(...fallbacks)];
  return (devices, isLocal) => {
    if (!devices) return undefined;
    const onHost = isLocal && request.environment.length > 0 ? here : { ...elsewhere, ...devices.variables };
    return { ...visibleGpus(devices.gpus, { ...onHost, ...given }), adapters: devices.adapters };
  };
}
