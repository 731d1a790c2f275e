// Keeps ranks off an interface whose address other hosts of the job have too, as docker0's usually is. Open MPI
// would offer that address to its peers, whose connections then end at their own hosts, and the job hangs.

import type { ByteText, Environment } from '../core/byte-text.ts';
import type { Files } from '../core/files.ts';
import type { HostFacts } from '../core/host-facts.ts';
import { groupBy } from '../core/keyed.ts';
import type { Trace } from '../core/trace.ts';
import { possibleOpenMpiSettings } from './probing/settings.ts';

const CHOICES = ['btl_tcp_if_include', 'btl_tcp_if_exclude'];
/** Open MPI's own default, which any other value replaces. */
const ALWAYS_EXCLUDED = '127.0.0.1/8,sppp';

/** Hosts that are containers on one network stack have the same addresses, and rightly so. */
export function findSharedAddresses(hosts: readonly HostFacts[]): string[] {
  const firstStacks = new Map<string, string>();
  const shared = new Set<string>();
  for (const { networkId, interfaces } of hosts) {
    for (const [, address] of interfaces) {
      if ((firstStacks.get(address) ?? networkId) !== networkId) shared.add(address);
      firstStacks.set(address, networkId);
    }
  }
  return [...shared];
}

/** Those that have no address of their own. Empty if that would leave the host no interface. */
export function interfacesToAvoid({ interfaces }: HostFacts, shared: readonly string[]): string[] {
  const byName = groupBy(interfaces, ([name]) => name);
  const avoided = [...byName].filter(([, entries]) =>
    entries.every(([, address]) => shared.includes(address)),
  );
  return avoided.length < byName.size ? avoided.map(([name]) => name) : [];
}

/** Nothing if the user or the site chose the interfaces: Open MPI refuses to be given both lists. */
export async function avoidanceHints(
  names: readonly string[],
  program: ByteText,
  env: Environment,
  files: Files,
  trace: Trace,
): Promise<Environment> {
  if (CHOICES.some((name) => `OMPI_MCA_${name}` in env)) return {};
  const inFiles = await possibleOpenMpiSettings(program, env, files).catch(() => undefined);
  if (!inFiles || CHOICES.some((name) => inFiles.has(name))) return {};
  trace.odls?.(1, `keeping Open MPI off ${names.join(', ')}: other hosts have the same address`);
  return { OMPI_MCA_btl_tcp_if_exclude: [ALWAYS_EXCLUDED, ...names].join(',') };
}
