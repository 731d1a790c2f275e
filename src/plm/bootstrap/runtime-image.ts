// The part of our Node.js binary that it takes to run it.

import { createHash } from 'node:crypto';
import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { findSegmentTable, segmentsIn } from '../../core/elf.ts';

/** The binary that runs, even if its path has been given to another since. */
export const OWN_BINARY = '/proc/self/exe';

/** These hold the program headers and the build id. */
const HEADER_BYTES = 4096;

export interface RuntimeImage {
  /** Tells builds of one version apart. A copy of the first `size` bytes has the same. */
  readonly id: string;
  /** Symbols and debugging information follow, and are never loaded. */
  readonly size: number;
}

/** Undefined for a file of another layout. */
function endOfSegments(header: Buffer): number | undefined {
  const table = findSegmentTable(header);
  if (!table || table.position + table.length > header.length) return undefined;
  const segments = segmentsIn(header.subarray(table.position, table.position + table.length));
  return Math.max(...segments.map(({ offset, size }) => offset + size));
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
