// Allreduce among a power of two of the ranks; each of the others leaves its data with a neighbour. Short
// arrays are swapped whole (recursive doubling). Long ones are halved in each round and put together again
// (Rabenseifner), so that a rank moves them twice, not log n times.

import { bytesOf, type TypedArray } from '../bytes.ts';
import type { Group, Rounds } from './group.ts';
import { fold, type Reduction } from './reductions.ts';
import { borrowWorkspace, returnWorkspace } from './memory.ts';

/** Stretches shorter than this many bytes are not worth a second pass. */
const HALVE_FROM = 32 * 1024;

interface Halving {
  readonly peer: number;
  readonly ours: TypedArray;
  readonly theirs: TypedArray;
}

function halve(part: TypedArray, peer: number, keepLow: boolean): Halving {
  const middle = Math.floor(part.length / 2);
  const low = part.subarray(0, middle);
  const high = part.subarray(middle);
  return keepLow ? { peer, ours: low, theirs: high } : { peer, ours: high, theirs: low };
}

export function* allreduce(group: Group, data: TypedArray, reduction: Reduction): Rounds {
  const { rank, size } = group;
  if (size === 1) return;
  const members = 1 << (31 - Math.clz32(size));
  const paired = 2 * (size - members);
  if (rank < paired && rank % 2 === 1) {
    group.send(rank - 1, bytesOf(data));
    yield;
    group.receive(rank - 1, bytesOf(data));
    yield;
    return;
  }

  const workspace = borrowWorkspace(data.byteLength);
  if (rank < paired) {
    group.receive(rank + 1, new Uint8Array(workspace, 0, data.byteLength));
    yield;
    fold(reduction, data, workspace);
  }

  const place = rank < paired ? rank / 2 : rank - paired / 2;
  const halvings: Halving[] = [];
  let part = data;
  for (let step = 1; step < members; step *= 2) {
    const other = place ^ step;
    const peer = other < paired / 2 ? other * 2 : other + paired / 2;
    let outgoing = part;
    if (part.byteLength >= HALVE_FROM) {
      const halving = halve(part, peer, place < other);
      halvings.push(halving);
      part = halving.ours;
      outgoing = halving.theirs;
    }
    group.send(peer, bytesOf(outgoing));
    group.receive(peer, new Uint8Array(workspace, 0, part.byteLength));
    yield;
    fold(reduction, part, workspace);
  }
  returnWorkspace(workspace);

  while (halvings.length > 0) {
    const { peer, ours, theirs } = halvings.pop()!;
    group.send(peer, bytesOf(ours));
    group.receive(peer, bytesOf(theirs));
    yield;
  }
  if (rank < paired) {
    group.send(rank + 1, bytesOf(data));
    yield;
  }
}
