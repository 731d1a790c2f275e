// A lopsided allgatherv: rank 0 brings 27 MB, every third rank nothing, and the others a little.
//
//   mpirun -np 4 node dist/examples/allgatherv.js

import { init } from 'orte-ts';

const world = await init();
const lengthOf = (rank: number): number => (rank === 0 ? 27_000_000 / 4 : (rank % 3) * 10_000);
const valueOf = (rank: number, index: number): number => index * 31 + rank;

const share = new Int32Array(lengthOf(world.rank));
for (let index = 0; index < share.length; index++) share[index] = valueOf(world.rank, index);
const parts = await world.allgatherv(share);

for (const [rank, part] of parts.entries()) {
  let intact = part.length === lengthOf(rank);
  for (let index = 0; intact && index < part.length; index++) intact = part[index] === valueOf(rank, index);
  if (!intact) world.abort(1, `the share of rank ${rank} is wrong`);
}

await world.barrier();
const total = parts.reduce((sum, part) => sum + part.byteLength, 0);
if (world.rank === 0) console.log(`Allgatherv of ${total} bytes on ${world.size} processes PASSED.`);
await world.finalize();
