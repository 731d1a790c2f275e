// --dry-run --topology: maps a job as if every host had one shape, and contacts none.

import { hostname } from 'node:os';
import { defined } from '../core/assert.ts';
import type { HostAddress } from '../core/host.ts';
import type { Topology } from '../core/topology.ts';
import { isPlainlyHere } from '../hnp/daemon-table.ts';
import { mapRequest, showMap } from '../hnp/mapping.ts';
import type { JobRequest } from '../hnp/request.ts';
import { hostsOf, type Machine } from '../rmaps/index.ts';

export function showAssumedMap(request: JobRequest, topology: Topology): ReturnType<typeof showMap> {
  const ownName = hostname();
  const hosts = hostsOf(request.placement);
  const named: [string, HostAddress[]][] = [[ownName, hosts.filter((host) => isPlainlyHere(host, ownName))]];
  for (const host of hosts) if (!isPlainlyHere(host, ownName)) named.push([host.name, [host]]);
  const machines = named.map(([name, addresses], vpid): Machine => ({
    vpid,
    name,
    addresses,
    isLocal: vpid === 0,
    topology,
    busy: 0,
    busyCpus: [],
  }));
  return showMap(request, defined(mapRequest(request, machines, {})));
}
