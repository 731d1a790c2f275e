// A rail is one active port. Here is how a rank addresses its own, and which of a peer's it joins each to.

import { defined } from '../../../core/assert.ts';
import { UserError } from '../../../core/user-error.ts';
import type { GidEntry } from './addon.ts';

/** A rail, as peers are told of it. */
export interface RailAddress {
  /** "mlx5_0 port 1" */
  readonly name: string;
  readonly ethernet: boolean;
  /** In hexadecimal. */
  readonly gid: string;
  readonly subnet: string;
  readonly lid: number;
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
  if (wanted === 0) return 0;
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

/**
 * Pairs of indices into `low` and `high`, the rails of the lower and of the higher rank. Rails are joined
 * within a subnet. If none share one, RoCE is taken to be routed, and its rails are joined in order.
 */
export function pairRails(
  low: readonly RailAddress[],
  high: readonly RailAddress[],
  sameMachine: boolean,
): [number, number][] {
  // An address that two hosts both have belongs to something private to each.
  const duplicated = (rail: RailAddress, others: readonly RailAddress[]): boolean =>
    !sameMachine && others.some(({ gid }) => gid === rail.gid);
  function join(fits: (a: RailAddress, b: RailAddress) => boolean): [number, number][] {
    const pairs: [number, number][] = [];
    for (const [index, a] of low.entries()) {
      const other = high.findIndex(
        (b, at) =>
          !pairs.some(([, taken]) => taken === at) &&
          !duplicated(b, low) &&
          a.ethernet === b.ethernet &&
          partitionOf(a.pkey) === partitionOf(b.pkey) &&
          fits(a, b),
      );
      if (other >= 0 && !duplicated(a, high)) pairs.push([index, other]);
    }
    return pairs;
  }
  const routable = ({ ethernet, gid }: RailAddress): boolean => ethernet && !isLinkLocalGid(gid);
  const isIpv4 = ({ gid }: RailAddress): boolean => gid.startsWith(IPV4_PREFIX);
  const near = join((a, b) => a.subnet === b.subnet);
  return near.length > 0 ? near : join((a, b) => routable(a) && routable(b) && isIpv4(a) === isIpv4(b));
}
