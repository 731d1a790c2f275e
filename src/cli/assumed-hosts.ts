// --dry-run --topology: maps a job as if every host had one shape, and contacts none.

import { hostname } from 'node:os';
import { defined } from '../core/assert.ts';
import { readable } from '../core/byte-text.ts';
import type { HostDevices } from '../core/devices.ts';
import type { HostAddress } from '../core/host.ts';
import type { Topology } from '../core/topology.ts';
import { within } from '../core/user-error.ts';
import { isPlainlyHere } from '../hnp/daemon-table.ts';
import { deviceViewOf } from '../hnp/job-devices.ts';
import { mapRequest, showMap } from '../hnp/mapping.ts';
import { hostsOf, type Machine } from '../rmaps/index.ts';
import { readUserFile, type UserFile } from '../rmaps/lines.ts';
import type { JobInvocation } from './options/parse.ts';

async function readMachine(file: UserFile): Promise<{ topology: Topology; devices?: HostDevices }> {
  const { parseHwlocXml } = await import('../rmaps/hwloc-xml.ts');
  const text = readable(readUserFile(file));
  return within(file.origin, () => parseHwlocXml(text));
}

export async function showAssumedMap(invocation: JobInvocation): Promise<ReturnType<typeof showMap>> {
  const { request, tracing } = invocation;
  const given = defined(invocation.topology);
  const { topology, devices } = 'path' in given ? await readMachine(given) : { topology: given };
  const ownName = hostname();
  const visible = deviceViewOf(request, ownName)(devices, true);
  const hosts = hostsOf(request.placement);
  const named: [string, HostAddress[]][] = [[ownName, hosts.filter((host) => isPlainlyHere(host, ownName))]];
  for (const host of hosts) if (!isPlainlyHere(host, ownName)) named.push([host.name, [host]]);
  const machines = named.map(([name, addresses], vpid): Machine => ({
    vpid,
    name,
    addresses,
    isLocal: vpid === 0,
    topology,
    devices: visible,
    busy: 0,
    busyCpus: [],
  }));
  const map = showMap(request, defined(mapRequest(request, machines, {})));
  return tracing.levels.rmaps ? [['stderr', `mpirun: ${request.reading}\n`], ...map] : map;
}
