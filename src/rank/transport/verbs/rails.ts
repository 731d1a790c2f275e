// A rail is one active port. Here is how a rank addresses its own, and which of a peer's it joins each to.

import { defined } from '../../../core/assert.ts';
import type { BtlParams } from '../../../core/params/btl.ts';
import { UserError } from '../../../core/user-error.ts';
import type { DeviceInfo, GidEntry, Settings } from './addon.ts';

/** A rail, as peers are told of it. */
export interface RailAddress {
  /** "mlx5_0 port 1" */
  readonly name: string;
  readonly ethernet: boolean;
  /** In hexadecimal. */
  readonly gid: string;
  readonly subnet: string;
  readonly lid: number;
  /** That of its subnet manager, which is one for a whole InfiniBand fabric. */
  readonly managerLid: number;
  /** It is on the adapter that is nearest to its rank. */
  readonly isNearest: boolean;
  readonly pkey: number;
  readonly mtu: number;
  /** How many RDMA reads may be under way in each direction. */
  readonly reads: number;
  /** Where rdmacm listens, and a port beside it where nothing does. */
  cm?: { readonly address: string; readonly port: number; readonly closedPort: number };
}

const IPV4_PREFIX = '00000000000000000000ffff';
/** The top bit of a P_Key only says whether the member is a full one. */
export const partitionOf = (pkey: number): number => pkey & 0x7fff;
const isFullMember = (pkey: number): boolean => pkey > 0x8000;
const hex = (value: number): string => `0x${value.toString(16)}`;

export const isLinkLocalGid = (gid: string): boolean =>
  /^fe[89ab]/.test(gid) || gid.startsWith(`${IPV4_PREFIX}a9fe`);

/** The IP address that a RoCE GID stands for, spelled as Node spells an interface's. */
export function addressOfGid(gid: Buffer): string {
  if (gid.toString('hex').startsWith(IPV4_PREFIX)) return gid.subarray(12).join('.');
  return new URL(`ib://[${defined(gid.toString('hex').match(/.{4}/g)).join(':')}]`).hostname.slice(1, -1);
}

/** `prefixLength` counts bits of the IP address, which for IPv4 is the GID's last 32. */
export function subnetOf(gid: string, prefixLength: number): string {
  const bits = prefixLength + (gid.startsWith(IPV4_PREFIX) ? 96 : 0);
  return `${(BigInt(`0x${gid}`) >> BigInt(128 - bits)).toString(16)}/${bits}`;
}

/** Only RoCE v2 with a real address crosses a router; of those, IPv4 is what fabrics are set up for. */
export function chooseGid(table: readonly GidEntry[], wanted: number, rail: string): GidEntry {
  const merit = ({ gid, type }: GidEntry): number => {
    const text = gid.toString('hex');
    if (type === 'InfiniBand') return 0;
    return (
      (isLinkLocalGid(text) ? 0 : 4) + (type === 'RoCE v2' ? 2 : 0) + (text.startsWith(IPV4_PREFIX) ? 1 : 0)
    );
  };
  const chosen =
    wanted < 0
      ? table.toSorted((a, b) => merit(b) - merit(a))[0]
      : table.find(({ index }) => index === wanted);
  if (chosen) return chosen;
  const entries = table.map(({ index, gid, type }) => `${index} (${addressOfGid(gid)}, ${type})`).join(', ');
  throw new UserError(
    `${rail} has no GID${wanted < 0 ? '' : ` at btl_openib_gid_index ${wanted}, only ${entries}`}`,
  );
}

/** A P_Key's index differs from port to port, so it is always looked up. */
export function findPkey(table: readonly number[], wanted: number, rail: string): number {
  // Sites often make every port a limited member of the default partition, and such members cannot talk.
  if (wanted === 0) return Math.max(0, table.findIndex(isFullMember));
  const full = table.indexOf(wanted | 0x8000);
  const index = full >= 0 ? full : table.indexOf(partitionOf(wanted));
  if (index >= 0 && partitionOf(wanted) !== 0) return index;
  const entries = table
    .filter((pkey) => partitionOf(pkey) !== 0)
    .map(hex)
    .join(', ');
  throw new UserError(
    `${rail} is not in partition ${hex(wanted)} (btl_openib_pkey); its P_Keys are ${entries}`,
  );
}

const isRoutable = ({ ethernet, gid }: RailAddress): boolean => ethernet && !isLinkLocalGid(gid);
const isIpv4 = ({ gid }: RailAddress): boolean => gid.startsWith(IPV4_PREFIX);
/** An IPv4 /30 or /31, or the same in IPv6. */
const isPointToPoint = ({ subnet }: RailAddress): boolean => Number(subnet.split('/')[1]) >= 126;

const canTalk = (a: RailAddress, b: RailAddress): boolean =>
  a.ethernet === b.ethernet &&
  partitionOf(a.pkey) === partitionOf(b.pkey) &&
  (isFullMember(a.pkey) || isFullMember(b.pkey));

/**
 * Pairs of indices into `low` and `high`, the rails of the lower and of the higher rank. Rails are joined
 * within a subnet. Those of RoCE that share none are joined in order, if they seem to be routed.
 */
export function pairRails(
  low: readonly RailAddress[],
  high: readonly RailAddress[],
  sameMachine: boolean,
): [number, number][] {
  // An address that two hosts both have belongs to something private to each.
  const duplicated = (rail: RailAddress, others: readonly RailAddress[]): boolean =>
    !sameMachine && others.some(({ gid }) => gid === rail.gid);
  type Pair = [number, number];
  function join(fits: (a: RailAddress, b: RailAddress) => boolean, earlier: readonly Pair[] = []): Pair[] {
    const pairs = [...earlier];
    for (const [index, a] of low.entries()) {
      if (duplicated(a, high) || pairs.some(([taken]) => taken === index)) continue;
      const other = high.findIndex(
        (b, at) =>
          !pairs.some(([, taken]) => taken === at) && !duplicated(b, low) && canTalk(a, b) && fits(a, b),
      );
      if (other >= 0) pairs.push([index, other]);
    }
    return pairs.slice(earlier.length);
  }
  const isInfiniBand = (a: RailAddress, b: RailAddress): boolean =>
    !a.ethernet && a.subnet === b.subnet && a.managerLid === b.managerLid;
  // Separate fabrics often have the same default prefix, and then only the cabling of like hosts tells them apart.
  const alike = join((a, b) => isInfiniBand(a, b) && isLinkLocalGid(a.gid) && a.name === b.name);
  const isDecided = (rail: RailAddress): boolean => alike.length > 0 && isLinkLocalGid(rail.gid);
  const inSubnets = join(
    (a, b) => (a.ethernet ? a.subnet === b.subnet : isInfiniBand(a, b) && !isDecided(a)),
    alike,
  );
  const near = [...alike, ...inSubnets];
  const routed = join((a, b) => isRoutable(a) && isRoutable(b) && isIpv4(a) === isIpv4(b), near);
  // A link needs every lane, so a stray port is left out. Rails are many, or have a subnet for each cable.
  const areRails =
    routed.length > near.length || routed.every(([index]) => isPointToPoint(defined(low[index])));
  return areRails ? [...routed, ...near] : near;
}

/** Of a link's lanes, the one that carries the frames of the rank whose rails these are. */
export const frameLaneOf = (rails: readonly RailAddress[]): number =>
  Math.max(
    0,
    rails.findIndex(({ isNearest }) => isNearest),
  );

/** Why a device cannot be used, if it cannot. */
export function lackOf(name: string, { maxReceives }: Pick<DeviceInfo, 'maxReceives'>): string | undefined {
  return maxReceives > 0 ? undefined : `${name} has no shared receive queues`;
}

export function settingsFor(own: RailAddress, remote: RailAddress, params: BtlParams): Settings {
  return {
    mtu: Math.min(own.mtu, remote.mtu),
    reads: Math.min(own.reads, remote.reads),
    ackTimeout: params.btl_openib_ib_timeout,
    retryCount: params.btl_openib_ib_retry_count,
    // Credits leave no receiver unready, so that would be a fault: six tries, 10 ms apart, then an error.
    rnrRetryCount: 6,
    rnrTimer: 20,
    serviceLevel: params.btl_openib_ib_service_level,
    trafficClass: params.btl_openib_traffic_class,
  };
}
