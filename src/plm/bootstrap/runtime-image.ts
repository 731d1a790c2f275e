// The part of our Node.js binary that it takes to run it.

import { createHash } from 'node:crypto';
import { closeSync, fstatSync, openSync, readSync } from 'node:fs';

/** The binary that runs, even if its path has been given to another since. */
export const OWN_BINARY = '/proc/self/exe';

/** These hold the program headers and the build id. */
const HEADER_BYTES = 4096;
/** ELF, 64 bits, little-endian. */
const MAGIC = '\x7fELF\x02\x01';
/** Offsets in Elf64_Ehdr and Elf64_Phdr. */
const E_PHOFF = 32;
const E_PHNUM = 56;
const P_OFFSET = 8;
const P_FILESZ = 32;
const PHDR_BYTES = 56;

export interface RuntimeImage {
  /** Tells builds of one version apart. A copy of the first `size` bytes has the same. */
  readonly id: string;
  /** Symbols and debugging information follow, and are never loaded. */
  readonly size: number;
}

/** Undefined for a file of another layout. */
function endOfSegments(header: Buffer): number | undefined {
  if (header.toString('latin1', 0, MAGIC.length) !== MAGIC) return undefined;
  const numberAt = (offset: number): number => Number(header.readBigUInt64LE(offset));
  const first = numberAt(E_PHOFF);
  const length = header.readUInt16LE(E_PHNUM);
  if (first + length * PHDR_BYTES > header.length) return undefined;
  const segments = Array.from({ length }, (_, index) => first + index * PHDR_BYTES);
  return Math.max(...segments.map((at) => numberAt(at + P_OFFSET) + numberAt(at + P_FILESZ)));
}

export function readRuntimeImage(): RuntimeImage {
  const header = Buffer.alloc(HEADER_BYTES);
  const descriptor = openSync(OWN_BINARY, 'r');
  try {
    readSync(descriptor, header);
    const id = createHash('sha256').update(header).digest('hex').slice(0, 12);
    return { id, size: endOfSegments(header) ?? fstatSync(descriptor).size };
  } finally {
    closeSync(descriptor);
  }
}
