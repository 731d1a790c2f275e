// Finds this host's rails.

import { readFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { UserError } from '../../../core/user-error.ts';
import { must } from '../../system.ts';
import { filterOf, passes } from '../name-list.ts';
import { isLinkLocal } from '../tcp/addresses.ts';
import type { TransportContext } from '../transport.ts';
import { verbs, type DeviceInfo, type PortInfo } from './addon.ts';
import {
  addressOfGid,
  chooseGid,
  findPkey,
  isLinkLocalGid,
  lackOf,
  partitionOf,
  subnetOf,
  type RailAddress,
} from './rails.ts';

export interface FoundRail {
  readonly deviceName: string;
  readonly deviceInfo: DeviceInfo;
  readonly port: number;
  readonly portInfo: PortInfo;
  readonly gidIndex: number;
  readonly pkeyIndex: number;
  /** The IP address by which rdmacm reaches this very GID and partition, if there is one. */
  readonly address: string | undefined;
  readonly contact: RailAddress;
}

/** More reads than this at once on one queue pair gain nothing, given their size. */
const READS = 4;

/** An IPoIB interface's hardware address ends in its port's GUID, as the GID does. */
function ipoibAddress(gid: string, pkey: number): string | undefined {
  for (const [name, entries = []] of Object.entries(networkInterfaces())) {
    const read = (file: string): string =>
      readFileSync(`/sys/class/net/${name.split(':')[0]}/${file}`, 'latin1').trim();
    if (!read('address').replaceAll(':', '').endsWith(gid.slice(16))) continue;
    if (partitionOf(+read('pkey')) === partitionOf(pkey))
      return entries.find(({ address }) => !isLinkLocal(address))?.address;
  }
  return undefined;
}

function describePort(
  context: TransportContext,
  deviceName: string,
  deviceInfo: DeviceInfo,
  port: number,
  portInfo: PortInfo,
): FoundRail {
  const name = `${deviceName} port ${port}`;
  const entry = chooseGid(portInfo.gids, context.params.btl_openib_gid_index, name);
  const pkeyIndex = findPkey(portInfo.pkeys, context.params.btl_openib_pkey, name);
  const gid = entry.gid.toString('hex');
  const pkey = portInfo.pkeys[pkeyIndex] ?? 0xffff;
  const ip = addressOfGid(entry.gid);
  const ethernet = entry.type !== 'InfiniBand';
  const cidr = Object.values(networkInterfaces())
    .flat()
    .find((found) => found?.address === ip)?.cidr;
  const subnet = subnetOf(gid, ethernet ? Number(cidr?.split('/')[1] ?? 0) : 64);
  const roceAddress = pkeyIndex === 0 && !isLinkLocal(ip) ? ip : undefined;
  const reads = Math.min(READS, deviceInfo.maxReadsIn, deviceInfo.maxReadsOut);
  const { lid, managerLid, mtu } = portInfo;
  const isNearest = deviceName === process.env.ORTE_NIC;
  context.trace(
    1,
    `${name}: GID ${entry.index} (${ip}, ${entry.type}), P_Key 0x${pkey.toString(16)} at index ${pkeyIndex}, MTU ${128 << mtu}`,
  );
  return {
    deviceName,
    deviceInfo,
    port,
    portInfo,
    pkeyIndex,
    gidIndex: entry.index,
    address: ethernet ? roceAddress : ipoibAddress(gid, pkey),
    contact: { name, ethernet, gid, subnet, lid, managerLid, isNearest, pkey, mtu, reads },
  };
}

function openDevice(name: string): DeviceInfo {
  const info = must<DeviceInfo>(verbs.openDevice(name), `open ${name}`);
  const lack = lackOf(name, info);
  if (!lack) return info;
  verbs.closeDevice(info.handle);
  throw new UserError(lack);
}

/** Never empty. Devices without a rail are closed again. */
export function discoverRails(context: TransportContext): FoundRail[] {
  const { params } = context;
  const filter = filterOf(params, 'btl_openib_if');
  const names = must<string[]>(verbs.deviceNames(), 'list the RDMA devices').sort();
  const opened: DeviceInfo[] = [];
  const reasons: string[] = [];
  let rails: FoundRail[] = [];
  function unlessUnusable<Result>(work: () => Result): Result | undefined {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      context.trace(1, error.message);
      reasons.push(error.message);
      return undefined;
    }
  }
  for (const name of names) {
    const ofDevice = (entry: string): boolean =>
      entry === name || (filter.including && entry.startsWith(`${name}:`));
    if (!passes(filter, ofDevice)) continue;
    const info = unlessUnusable(() => openDevice(name));
    if (!info) continue;
    opened.push(info);
    for (let port = 1; port <= info.ports; port++) {
      if (!passes(filter, (entry) => entry === name || entry === `${name}:${port}`)) continue;
      unlessUnusable(() => {
        const portInfo = must<PortInfo>(verbs.queryPort(info.handle, port), `query ${name} port ${port}`);
        if (!portInfo.active) throw new UserError(`${name} port ${port} is ${portInfo.state}`);
        rails.push(describePort(context, name, info, port, portInfo));
      });
    }
  }
  // An Ethernet port with no address of its own is seldom meant for use.
  const addressed = rails.filter(({ contact }) => !contact.ethernet || !isLinkLocalGid(contact.gid));
  if (addressed.length > 0 && !filter.including) rails = addressed;
  for (const info of opened)
    if (!rails.some(({ deviceInfo }) => deviceInfo === info)) verbs.closeDevice(info.handle);
  if (rails.length > 0) return rails;
  if (names.length === 0)
    throw new UserError('libibverbs has no InfiniBand or RoCE provider for the RDMA devices here');
  throw new UserError(
    reasons.join('; ') || `${filter.setting} leaves no port; this host has ${names.join(', ')}`,
  );
}
