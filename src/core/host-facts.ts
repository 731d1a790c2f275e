import type { Topology } from './topology.ts';

/** What a daemon says of itself when it checks in. */
export interface HostFacts {
  readonly pid: number;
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
  readonly hasFabricDevices: boolean;
  /** The two ends of the ssh connection that started it. */
  readonly addresses?: { readonly own: string; readonly parent: string };
}
