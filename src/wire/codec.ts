// Values to bytes and back.

import { Packr } from 'msgpackr';
import { messageOf } from '../core/user-error.ts';

/** What the peer sent is not what a link carries. The message is a noun phrase. */
export class MalformedInput extends Error {}

const packr = new Packr({ useRecords: false });

export function encode(value: unknown): Uint8Array {
  return packr.pack(value);
}

/** Byte fields of the result share `bytes`' memory. */
export function decode(bytes: Uint8Array): unknown {
  try {
    return packr.unpack(bytes);
  } catch (error) {
    throw new MalformedInput(`bytes that are not MessagePack (${messageOf(error)})`);
  }
}
