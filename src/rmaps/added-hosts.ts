// Requests that gain hosts while their daemons run.

import type { ByteText } from '../core/byte-text.ts';
import { addressKey } from '../core/host.ts';
import type { SpawnApp } from '../core/pmi-runtime.ts';
import { readHostfile } from './hosts/hostfile.ts';
import { parseHostOption } from './hosts/mention.ts';
import { narrow } from './hosts/narrow.ts';
import type { HostEntry, HostList, PlacementRequest } from './request.ts';

/** Puts the hosts at the end of the lists that `grows` picks. What such a list said of them before is dropped. */
export function withHosts(
  request: PlacementRequest,
  added: readonly HostEntry[],
  grows: (list: HostList) => boolean | undefined = () => true,
): PlacementRequest {
  const keys = new Set(added.map(({ address }) => addressKey(address)));
  const lists = request.lists.map((list) => {
    const others = list.entries.filter(({ address }) => !keys.has(addressKey(address)));
    return grows(list) ? { ...list, entries: [...others, ...added] } : list;
  });
  return { ...request, lists };
}

/** What a spawn's keys add-host and add-hostfile name. */
export function addedHostsOf({ addedHosts, addedHostfile }: SpawnApp, cwd: ByteText): HostEntry[] {
  return [
    ...(addedHostfile ? narrow(readHostfile(cwd, addedHostfile)).entries : []),
    ...(addedHosts ? narrow(parseHostOption('the add-host key', addedHosts)).entries : []),
  ];
}
