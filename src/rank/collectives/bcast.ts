// Broadcast down a binomial tree.

import type { Group, Rounds } from './group.ts';

export function* bcast(group: Group, bytes: Uint8Array, root: number): Rounds {
  const { rank, size } = group;
  const place = (rank - root + size) % size;
  let step = 1;
  while (step < size && (place & step) === 0) step *= 2;
  if (place !== 0) {
    group.receive((rank - step + size) % size, bytes);
    yield;
  }
  for (step >>= 1; step > 0; step >>= 1) if (place + step < size) group.send((rank + step) % size, bytes);
  yield;
}
