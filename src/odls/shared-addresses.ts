// Keeps ranks off an interface whose address other hosts of the job have too, as docker0's usually is. Open MPI and
// libfabric would offer that address to their peers, whose connections then end at their own hosts, and the job hangs.

import { defined } from '../core/assert.ts';
import type { ByteText, Environment } from '../core/byte-text.ts';
import type { Files } from '../core/files.ts';
import type { HostFacts } from '../core/host-facts.ts';
import type { Trace } from '../core/trace.ts';
import type { InterfaceChoice } from './host-services.ts';
import { possibleOpenMpiSettings } from './probing/settings.ts';

const OPEN_MPI_CHOICES = ['btl_tcp_if_include', 'btl_tcp_if_exclude'];
const LIBFABRIC_CHOICE = /^(FI_\w+_IFACE|I_MPI_OFI_NIC\w*|I_MPI_MULTIRAIL|MPIR_CVAR_\w*_NIC\w*)$/;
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

/** Undefined if there is nothing to avoid, or if that would leave the host no interface. */
export function chooseInterfaces(
  { interfaces }: HostFacts,
  shared: readonly string[],
): InterfaceChoice | undefined {
  const usable = new Set(interfaces.filter(([, address]) => !shared.includes(address)).map(([name]) => name));
  const avoided = new Set(interfaces.map(([name]) => name).filter((name) => !usable.has(name)));
  return usable.size > 0 && avoided.size > 0 ? { usable: [...usable], avoided: [...avoided] } : undefined;
}

/** libfabric's TCP takes one interface, and left alone prefers the fastest. One with no link has no speed. */
async function findFastest(names: readonly string[], files: Files): Promise<string> {
  const speedOf = (name: string): Promise<number> =>
    files.readWhole(`/sys/class/net/${name}/speed`).then(
      (text) => Number(text),
      () => -1,
    );
  const speeds = await Promise.all(names.map(speedOf));
  return defined(names[speeds.indexOf(Math.max(...speeds))]);
}

/** Nothing if the user or the site chose the interfaces. Open MPI refuses to be given both of its lists. */
export async function interfaceHints(
  { usable, avoided }: InterfaceChoice,
  program: ByteText,
  env: Environment,
  files: Files,
  trace: Trace,
): Promise<Environment> {
  const hints: Environment = {};
  const inFiles = await possibleOpenMpiSettings(program, env, files).catch(() => undefined);
  const isChosen = (name: string): boolean => `OMPI_MCA_${name}` in env || (inFiles?.has(name) ?? true);
  if (!OPEN_MPI_CHOICES.some(isChosen))
    hints.OMPI_MCA_btl_tcp_if_exclude = [ALWAYS_EXCLUDED, ...avoided].join(',');
  if (!Object.keys(env).some((name) => LIBFABRIC_CHOICE.test(name)))
    hints.FI_TCP_IFACE = await findFastest(usable, files);
  for (const [name, value] of Object.entries(hints))
    trace.odls?.(1, `other hosts have the address of ${avoided.join(' and ')} too: ${name}=${value}`);
  return hints;
}
