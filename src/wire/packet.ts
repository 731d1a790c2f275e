// A message with its destination, as it crosses a link.

import type { Vpid } from '../core/ids.ts';
import type { Ranges } from '../core/ranges.ts';
import { decode, encode, MalformedInput } from './codec.ts';
import { checkMessage } from './fields.ts';
import type { Lane } from './frames.ts';
import { DAEMON_MESSAGES, HNP_MESSAGES, type Message } from './messages.ts';

/** One daemon; a set that holds the ancestors of each of its daemons; or null for the link's other end. */
export type Route = Vpid | Ranges | null;

const MESSAGES = { ...DAEMON_MESSAGES, ...HNP_MESSAGES };

export function laneOf(message: Message): Lane {
  return MESSAGES[message.type][0];
}

export function encodePacket(route: Route, message: Message): Uint8Array {
  return encode([route, message]);
}

export function decodePacket(bytes: Uint8Array): [Route, Message] {
  const packet = decode(bytes);
  const [route, message] = Array.isArray(packet) ? (packet as unknown[]) : [];
  if (route !== null && typeof route !== 'number' && !Array.isArray(route))
    throw new MalformedInput('a packet with no route');
  return [route as Route, checkMessage(MESSAGES, message)];
}
