// Each rank of the lower half plays ping-pong with one of the upper half. Prints the one-way latency of the
// fastest pair, the slowest pair and the average, in microseconds.
//
//   mpirun -np 4 node dist/examples/latency.js [BYTES [ROUNDS]]

import { init } from 'orte-ts';

const world = await init();
const [bytes = 1, rounds = 1000] = process.argv.slice(2).map(Number);
if (!(Number.isInteger(bytes) && bytes >= 0 && Number.isInteger(rounds) && rounds > 0))
  world.abort(2, 'usage: latency.js [BYTES [ROUNDS]]');
if (world.size % 2 !== 0) world.abort(2, `the latency test needs an even number of ranks, not ${world.size}`);

const pairs = world.size / 2;
const leads = world.rank < pairs;
const peer = (world.rank + pairs) % world.size;
const message = Buffer.alloc(bytes);

/** Each side adds one to the last byte, so a lost, repeated or stale message shows. */
function pingPong(count: number): void {
  message.fill(0);
  const last = bytes - 1;
  for (let turn = 0; turn < 2 * count; turn++) {
    if ((turn % 2 === 0) === leads) {
      if (last >= 0) message[last]!++;
      world.sendSync(peer, message);
    } else if (
      world.recvSync(peer, message).bytes !== bytes ||
      (last >= 0 && message[last] !== (turn + 1) % 256)
    )
      world.abort(1, `message ${turn} from rank ${peer} is wrong`);
  }
}

pingPong(rounds);
await world.barrier();
const started = performance.now();
pingPong(rounds);
const microseconds = ((performance.now() - started) * 1000) / (2 * rounds);

const times = (await world.allgatherv(Float64Array.from(leads ? [microseconds] : []))).flatMap((part) => [
  ...part,
]);
if (world.rank === 0) {
  const figures = [Math.min(...times), Math.max(...times), times.reduce((sum, time) => sum + time) / pairs];
  console.log(`LT (${world.size}) (${bytes} ${figures.map((figure) => figure.toFixed(3)).join(' ')})`);
}
await world.finalize();
