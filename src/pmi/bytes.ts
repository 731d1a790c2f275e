// The servers hold every message and value as ByteText, which slices and joins without copying.

import type { ByteText } from '../core/byte-text.ts';

export function textOf(bytes: Uint8Array): ByteText {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString('latin1');
}

/** 32-bit FNV-1a, which MPICH uses to name its shared memory. */
export function fnv1a(text: ByteText): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return hash >>> 0;
}
