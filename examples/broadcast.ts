// Each rank in turn broadcasts 8,256 bytes of parameters: several packets, which is what shows up a bad link.
//
//   mpirun -np 12 --oversubscribe node dist/examples/broadcast.js

import { init } from 'orte-ts';

const BYTES = 8256;
const world = await init();

for (let root = 0; root < world.size; root++) {
  const expected = Float32Array.from({ length: BYTES / 4 }, (_, index) => root + index / 4096);
  const parameters = world.rank === root ? expected.slice() : new Float32Array(expected.length);
  await world.bcast(parameters, root);
  const wrong = parameters.findIndex((value, index) => value !== expected[index]);
  if (wrong >= 0) world.abort(1, `parameter ${wrong} from rank ${root} is wrong`);
}

await world.barrier();
if (world.rank === 0) console.log(`Broadcast of ${BYTES} bytes on ${world.size} processes PASSED.`);
await world.finalize();
