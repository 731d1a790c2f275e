// Bruck's allgather, once for the lengths and once for the data. A rank keeps the shares in a row that starts
// with its own, so each round moves one stretch of memory and nothing is rearranged at the end.

import { bytesOf, viewLike, type TypedArray } from '../bytes.ts';
import type { Group, Rounds } from './group.ts';
import { allocateResult, borrowWorkspace, returnWorkspace } from './memory.ts';

const LENGTH_SIZE = Float64Array.BYTES_PER_ELEMENT;

/** Starts the round before which every rank has `step` shares. The nth share begins at `startOf(n)`. */
function startRound(
  group: Group,
  step: number,
  row: ArrayBufferLike,
  startOf: (place: number) => number,
  ours?: Uint8Array,
): void {
  const { rank, size } = group;
  const count = Math.min(step, size - step);
  const theirs = startOf(step);
  group.send((rank - step + size) % size, ours ?? new Uint8Array(row, 0, startOf(count)));
  group.receive((rank + step) % size, new Uint8Array(row, theirs, startOf(step + count) - theirs));
}

const startOfLength = (place: number): number => place * LENGTH_SIZE;

/** Where each share begins in the row, and last where the row ends. */
function startsOf(lengths: Float64Array, elementSize: number): number[] {
  const starts = [0];
  for (let place = 0; place < lengths.length; place++) {
    const length = lengths[place]!;
    if (length % elementSize !== 0)
      throw new TypeError('allgatherv: the ranks gave arrays of different types');
    starts.push(starts[place]! + length);
  }
  return starts;
}

export function* allgatherv<Data extends TypedArray>(group: Group, data: Data): Rounds<Data[]> {
  const { rank, size } = group;
  const share = bytesOf(data);
  const workspace = borrowWorkspace(size * LENGTH_SIZE);
  const lengths = new Float64Array(workspace, 0, size);
  lengths[0] = share.length;
  for (let step = 1; step < size; step *= 2) {
    startRound(group, step, workspace, startOfLength);
    yield;
  }
  const starts = startsOf(lengths, data.BYTES_PER_ELEMENT);
  returnWorkspace(workspace);

  const startOf = (place: number): number => starts[place]!;
  const row = allocateResult(startOf(size));
  // The first round sends from the caller's array, so that it is under way while we copy that.
  if (size > 1) startRound(group, 1, row, startOf, share);
  new Uint8Array(row).set(share);
  yield;
  for (let step = 2; step < size; step *= 2) {
    startRound(group, step, row, startOf);
    yield;
  }

  const shares: Data[] = [];
  for (let owner = 0; owner < size; owner++) {
    const place = (owner - rank + size) % size;
    shares.push(viewLike(data, row, startOf(place), startOf(place + 1)));
  }
  return shares;
}
