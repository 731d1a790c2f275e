// Which of a host's addresses TCP listens on, and which of a peer's are worth dialling.

import type * as Net from 'node:net';
import type { NetworkInterfaceInfo } from 'node:os';
import { UserError } from '../../../core/user-error.ts';
import { load } from '../../system.ts';
import { passes, type NameFilter } from '../name-list.ts';

export type Interfaces = NodeJS.Dict<Pick<NetworkInterfaceInfo, 'address'>[]>;
export type Listening = readonly [address: string, port: number];

const isLoopback = (address: string): boolean => address.startsWith('127.') || address === '::1';
/** These need a scope, which means nothing on another host. */
export const isLinkLocal = (address: string): boolean => /^fe[89ab].:/i.test(address);

function inSubnet(address: string, subnet: string): boolean {
  const { BlockList, isIP } = load('node:net') as typeof Net;
  const [, base = '', bits = ''] = /^(.*)\/(\d{1,3})$/.exec(subnet) ?? [];
  const family = isIP(base);
  if (family === 0 || +bits > (family === 4 ? 32 : 128))
    throw new UserError(`"${subnet}" is not a subnet such as 10.1.0.0/16`);
  const list = new BlockList();
  list.addSubnet(base, +bits, family === 4 ? 'ipv4' : 'ipv6');
  return isIP(address) === family && list.check(address, family === 4 ? 'ipv4' : 'ipv6');
}

/** A job on one host stays off the network, unless the user names an interface. */
export function addressesToListenOn(interfaces: Interfaces, filter: NameFilter, oneHost: boolean): string[] {
  const all = Object.entries(interfaces)
    .flatMap(([name, entries = []]) => entries.map(({ address }) => ({ name, address })))
    .filter(({ address }) => !isLinkLocal(address));
  const allowed = all
    .filter(({ name, address }) =>
      passes(filter, (entry) => (entry.includes('/') ? inSubnet(address, entry) : entry === name)),
    )
    .map(({ address }) => address);
  if (allowed.length === 0) {
    const present = all.map(({ name, address }) => `${name} ${address}`).join(', ') || 'none';
    throw new UserError(`${filter.setting} leaves no interface; this host has: ${present}`);
  }
  return oneHost && allowed.some(isLoopback) ? allowed.filter(isLoopback).slice(0, 1) : allowed;
}

export function addressesToDial(
  peer: readonly Listening[],
  own: Interfaces,
  sameMachine: boolean,
): Listening[] {
  if (sameMachine) return [peer.find(([address]) => isLoopback(address)) ?? peer[0]!];
  // An address that we have too, such as docker0's, would lead back to this host.
  const ours = new Set(Object.values(own).flatMap((entries = []) => entries.map(({ address }) => address)));
  return peer.filter(([address]) => !isLoopback(address) && !ours.has(address));
}
