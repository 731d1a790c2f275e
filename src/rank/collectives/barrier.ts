// The dissemination barrier: after round k, a rank has heard of 2^k others.

import { NO_BYTES } from '../bytes.ts';
import type { Group, Rounds } from './group.ts';

export function* barrier(group: Group): Rounds {
  const { rank, size } = group;
  for (let step = 1; step < size; step *= 2) {
    group.send((rank - step + size) % size, NO_BYTES);
    group.receive((rank + step) % size, NO_BYTES);
    yield;
  }
}
