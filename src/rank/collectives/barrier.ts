// The dissemination barrier: after round k, a rank has heard of 2^k others.

import { NO_BYTES } from '../bytes.ts';
import { exchange, type Group } from './group.ts';

export async function barrier(group: Group): Promise<void> {
  const { rank, size } = group;
  for (let step = 1; step < size; step *= 2)
    await exchange(group, (rank - step + size) % size, NO_BYTES, (rank + step) % size, NO_BYTES);
}
