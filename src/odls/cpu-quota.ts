// How many CPUs' worth of time this process's cgroups allow, as `docker run --cpus` and Kubernetes set it.

import { posix } from 'node:path';
import type { Sysfs } from './sysfs.ts';

const MOUNT = '/sys/fs/cgroup';

/** A container sees its own cgroup at the top of the mount, whatever its path is said to be. */
function withAncestors(path: string): string[] {
  return path.length > 1 ? [path, ...withAncestors(posix.dirname(path))] : [''];
}

/** Undefined if there is no quota. */
export function readCpuQuota(read: Sysfs['read']): number | undefined {
  const memberships = read('/proc/self/cgroup');
  const version1 = /^\d+:(?:[^:\n]*,)?cpu(?:,[^:\n]*)?:(\/.*)$/m.exec(memberships)?.[1];
  const version2 = /^0::(\/.*)$/m.exec(memberships)?.[1];
  const quotas = withAncestors(version1 ?? version2 ?? '').map((path) => {
    const [quota, period] = version1
      ? ['quota', 'period'].map((name) => read(`${MOUNT}/cpu${path}/cpu.cfs_${name}_us`))
      : read(`${MOUNT}${path}/cpu.max`).split(' ');
    return Number(quota) / Number(period);
  });
  const least = Math.min(...quotas.filter((quota) => quota > 0));
  return least < Infinity ? least : undefined;
}
