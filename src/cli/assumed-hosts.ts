// --dry-run --topology: maps a job as if every host had one shape, and contacts none.

import { hostname } from 'node:os';
import { defined } from '../core/assert.ts';
import type { HostAddress } from '../core/host.ts';
import { isPlainlyHere } from '../hnp/daemon-table.ts';
import { mapRequest, showMap } from '../hnp/mapping.ts';
import { hostsOf, type Machine } from '../rmaps/index.ts';
import type { JobInvocation } from './options/parse.ts';

export function showAssumedMap({ request, topology, tracing }: JobInvocation): ReturnType<typeof showMap> {
  const ownName = hostname();
  const hosts = hostsOf(request.placement);
  const named: [string, HostAddress[]][] = [[ownName, hosts.filter((host) => isPlainlyHere(host, ownName))]];
  for (const host of hosts) if (!isPlainlyHere(host, ownName)) named.push([host.name, [host]]);
  const machines = named.map(([name, addresses], vpid): Machine => ({
    vpid,
    name,
    addresses,
    isLocal: vpid === 0,
    topology: defined(topology),
    busy: 0,
    busyCpus: [],
  }));
  const map = showMap(request, defined(mapRequest(request, machines, {})));
  return tracing.levels.rmaps ? [['stderr', `mpirun: ${request.reading}\n`], ...map] : map;
}
