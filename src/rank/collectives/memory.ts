// Memory for the collectives. Fresh pages cost more to touch than to fill, so it is used again where it can be.

import { Buffer } from 'node:buffer';

const MIB = 1024 * 1024;
const KEEP_UP_TO = 16 * MIB;
/** glibc's malloc maps a block of this size by itself, at first. */
const MMAP_THRESHOLD = 128 * 1024;

let kept: ArrayBufferLike | undefined;
let thresholdsRaised = false;

/** The caller writes every byte that it reads, so the memory is not cleared. */
const allocate = (size: number): ArrayBufferLike => Buffer.allocUnsafeSlow(size).buffer;

/** For the length of one call. It may be longer than `size` bytes. */
export function borrowWorkspace(size: number): ArrayBufferLike {
  const workspace = kept !== undefined && kept.byteLength >= size ? kept : allocate(size);
  kept = undefined;
  return workspace;
}

export function returnWorkspace(workspace: ArrayBufferLike): void {
  if (workspace.byteLength <= KEEP_UP_TO) kept = workspace;
}

/**
 * V8 frees results 32 MiB at a time, and malloc would give all of that back to the kernel. It keeps up to twice
 * the largest block below 32 MiB that it has seen freed (see mallopt(3)), so we drop one such block, untouched.
 */
export function allocateResult(size: number): ArrayBufferLike {
  if (size >= MMAP_THRESHOLD && !thresholdsRaised) {
    thresholdsRaised = true;
    allocate(31 * MIB);
  }
  return allocate(size);
}
