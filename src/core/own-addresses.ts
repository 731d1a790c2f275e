import { networkInterfaces } from 'node:os';

let addresses: readonly string[] | undefined;

/** Read once, since a launch asks for each host. */
export function ownAddresses(): readonly string[] {
  addresses ??= Object.values(networkInterfaces()).flatMap((list = []) => list.map(({ address }) => address));
  return addresses;
}
