// Allreduce among a power of two of the ranks; each of the others leaves its data with a neighbour. Short
// arrays are swapped whole (recursive doubling). Long ones are halved in each round and put together again
// (Rabenseifner), so that a rank moves them twice, not log n times.

import { bytesOf, viewLike, type TypedArray } from '../bytes.ts';
import { exchange, type Group } from './group.ts';
import type { Fold } from './reductions.ts';

/** Stretches shorter than this many bytes are not worth a second pass. */
const HALVE_FROM = 32 * 1024;
/** Fresh memory costs more to touch than to fill, so working space up to this size is kept. */
const KEEP_UP_TO = 16 * 1024 * 1024;

let kept: Uint8Array | undefined;

export async function allreduce(group: Group, data: TypedArray, fold: Fold): Promise<void> {
  const { rank, size } = group;
  if (size === 1) return;
  const members = 2 ** Math.floor(Math.log2(size));
  const paired = 2 * (size - members);
  if (rank < paired && rank % 2 === 1) {
    await group.send(rank - 1, bytesOf(data));
    await group.receive(rank - 1, bytesOf(data));
    return;
  }

  const space = kept && kept.length >= data.byteLength ? kept : Buffer.allocUnsafeSlow(data.byteLength);
  kept = undefined;
  const foldIn = async (
    part: TypedArray,
    transfer: (into: Uint8Array) => Promise<unknown>,
  ): Promise<void> => {
    const into = space.subarray(0, part.byteLength);
    await transfer(into);
    fold(part, viewLike(part, into));
  };
  const place = rank < paired ? rank / 2 : rank - paired / 2;

  async function reduce(part: TypedArray, step: number): Promise<void> {
    if (step === members) return;
    const other = place ^ step;
    const peer = other < paired / 2 ? other * 2 : other + paired / 2;
    if (part.byteLength < HALVE_FROM) {
      await foldIn(part, (into) => exchange(group, peer, bytesOf(part), peer, into));
      return reduce(part, step * 2);
    }
    const middle = Math.floor(part.length / 2);
    const low = part.subarray(0, middle);
    const high = part.subarray(middle);
    const [ours, theirs] = place < other ? [low, high] : [high, low];
    await foldIn(ours, (into) => exchange(group, peer, bytesOf(theirs), peer, into));
    await reduce(ours, step * 2);
    await exchange(group, peer, bytesOf(ours), peer, bytesOf(theirs));
  }

  if (rank < paired) await foldIn(data, (into) => group.receive(rank + 1, into));
  await reduce(data, 1);
  if (rank < paired) await group.send(rank + 1, bytesOf(data));
  if (space.length <= KEEP_UP_TO) kept = space;
}
