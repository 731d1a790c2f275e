// Broadcast down a binomial tree.

import type { Group } from './group.ts';

export async function bcast(group: Group, bytes: Uint8Array, root: number): Promise<void> {
  const { rank, size } = group;
  const place = (rank - root + size) % size;
  let step = 1;
  while (step < size && (place & step) === 0) step *= 2;
  if (place !== 0) await group.receive((rank - step + size) % size, bytes);
  const sends: Promise<unknown>[] = [];
  for (step >>= 1; step > 0; step >>= 1)
    if (place + step < size) sends.push(group.send((rank + step) % size, bytes));
  await Promise.all(sends);
}
