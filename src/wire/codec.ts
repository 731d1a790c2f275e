// Values to bytes and back.

import { Packr } from 'msgpackr';

const packr = new Packr({ useRecords: false });

export function encode(value: unknown): Uint8Array {
  return packr.pack(value);
}

/** Byte fields of the result share `bytes`' memory. */
export function decode(bytes: Uint8Array): unknown {
  return packr.unpack(bytes);
}
