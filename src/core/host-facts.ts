import type { HostDevices } from './devices.ts';
import type { Topology } from './topology.ts';

/** A pid and its start time, which together name one process for good. */
export type ProcessIdentity = readonly [pid: number, startTime: string];

/** The lost daemon that a new one on the same host takes over from. */
export interface Predecessor extends Pick<HostFacts, 'machineId' | 'processes'> {
  /** Those of the jobs that it had. */
  readonly markers: readonly string[];
}

/** What a daemon says of itself when it checks in. */
export interface HostFacts {
  readonly pid: number;
  readonly processes: Readonly<Record<'daemon' | 'front', ProcessIdentity>>;
  readonly hostname: string;
  readonly arch: string;
  /** Equal for two daemons of one user on one machine, whatever names they were reached by. */
  readonly machineId: string;
  /** Equal for all hosts that run on one kernel. */
  readonly bootId: string;
  /** Equal for all hosts that have one network stack. */
  readonly networkId: string;
  /** The IPv4 addresses of the interfaces that are up, except for loopback. */
  readonly interfaces: readonly (readonly [name: string, address: string])[];
  readonly topology: Topology;
  /** How many CPUs' worth of time its cgroup allows. */
  readonly cpuQuota?: number;
  readonly hasFabricDevices: boolean;
  /** Only its RDMA adapters, unless the tree's settings ask for all. */
  readonly devices?: HostDevices;
  /** The two ends of the ssh connection that started it. */
  readonly addresses?: { readonly own: string; readonly parent: string };
}
