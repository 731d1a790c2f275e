// Bytes that are held as a list of pieces, as writev takes them.

/** What is left of `pieces` after their first `count` bytes. */
export function skipBytes(pieces: readonly Uint8Array[], count: number): Uint8Array[] {
  const rest = [];
  for (const piece of pieces) {
    if (count < piece.length) rest.push(piece.subarray(count));
    count = Math.max(0, count - piece.length);
  }
  return rest;
}

export const sizeOf = (pieces: readonly Uint8Array[]): number =>
  pieces.reduce((sum, { length }) => sum + length, 0);
