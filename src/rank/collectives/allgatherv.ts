// Bruck's allgather, once for the lengths and once for the data. A rank keeps the shares in a row that starts
// with its own, so each round moves one stretch of memory and nothing is rearranged at the end.

import { defined } from '../../core/assert.ts';
import { bytesOf, viewLike, type TypedArray } from '../bytes.ts';
import { exchange, type Group } from './group.ts';

/** `startOf(n)` is where the share of the nth rank after ours begins in `row`. */
async function fillRow(group: Group, row: Uint8Array, startOf: (place: number) => number): Promise<void> {
  const { rank, size } = group;
  for (let step = 1; step < size; step *= 2) {
    const count = Math.min(step, size - step);
    const ours = row.subarray(0, startOf(count));
    const theirs = row.subarray(startOf(step), startOf(step + count));
    await exchange(group, (rank - step + size) % size, ours, (rank + step) % size, theirs);
  }
}

export async function allgatherv<Data extends TypedArray>(group: Group, data: Data): Promise<Data[]> {
  const { rank, size } = group;
  const lengths = new Float64Array(size);
  lengths[0] = data.byteLength;
  await fillRow(group, bytesOf(lengths), (place) => place * lengths.BYTES_PER_ELEMENT);
  if (lengths.some((length) => length % data.BYTES_PER_ELEMENT !== 0))
    throw new TypeError('allgatherv: the ranks gave arrays of different types');

  const starts = [0];
  for (const length of lengths) starts.push(defined(starts.at(-1)) + length);
  // Every byte is about to be written, so it need not be cleared first.
  const row = Buffer.allocUnsafeSlow(defined(starts[size]));
  row.set(bytesOf(data));
  await fillRow(group, row, (place) => defined(starts[place]));
  return Array.from({ length: size }, (_, owner) => {
    const place = (owner - rank + size) % size;
    return viewLike(data, row.subarray(starts[place], starts[place + 1]));
  });
}
