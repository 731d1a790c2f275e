// A host's devices as one job sees them.

import { environmentEntries, parseEnvironment, type ByteText, type Environment } from '../core/byte-text.ts';
import { gpuVariablesIn, type HostDevices } from '../core/devices.ts';
import { obtain } from '../core/keyed.ts';
import { mergeEnvironments, sortEnvironment } from '../odls/forwarding.ts';
import { usesDevices } from '../rmaps/devices/assign.ts';
import { visibleGpus } from '../rmaps/devices/visible.ts';
import type { Machine } from '../rmaps/request.ts';
import type { JobRequest } from './request.ts';

export type DeviceView = (devices: HostDevices | undefined, isLocal: boolean) => Machine['devices'];

/** Whether the daemons must look for GPUs. */
export const asksForDevices = ({ placement, dryRun, displayMap }: JobRequest): boolean =>
  usesDevices(placement.policy) || dryRun !== undefined || displayMap;

const adaptersOnly: DeviceView = (devices) =>
  devices && { gpus: [], variables: {}, adapters: devices.adapters };

const gpuVariablesOf = (entries: readonly ByteText[]): Environment =>
  gpuVariablesIn(parseEnvironment(entries));

/** The GPUs are those that the ranks' variables will allow, once their daemon has merged them with its login's. */
function createView({ environment, commands }: JobRequest, hostname: string): DeviceView {
  const sorted = sortEnvironment(environment, hostname);
  const forwarded = {
    everywhere: environmentEntries(gpuVariablesOf(sorted.everywhere)),
    fallbacks: environmentEntries(gpuVariablesOf(sorted.fallbacks)),
  };
  // Under -genvnone, mpirun's host is like any other.
  const localLogin = environment.length > 0 ? gpuVariablesOf(sorted.thisHost) : undefined;
  const exported = gpuVariablesOf(commands.flatMap(({ env }) => env));
  return (devices, isLocal) => {
    if (!devices) return undefined;
    const login = isLocal && localLogin ? localLogin : devices.variables;
    const merged = mergeEnvironments(forwarded, { login, missing: [], namesThisHost: () => false });
    return { ...visibleGpus(devices.gpus, { ...merged, ...exported }), adapters: devices.adapters };
  };
}

/** A queued job is tried again whenever another ends, so its environment is sorted only once. */
const views = new WeakMap<JobRequest, DeviceView>();

/** `hostname` is that of mpirun's host. */
export function deviceViewOf(request: JobRequest | undefined, hostname: string): DeviceView {
  if (!request || !asksForDevices(request)) return adaptersOnly;
  return obtain(views, request, () => createView(request, hostname));
}
