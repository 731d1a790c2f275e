// Times ping-pong and the collectives, and prints "name microseconds" for each. messages.c and messages.py do
// the same: a figure is the median of 21 batches, after 10 to warm up. The arguments are how many calls a batch
// has for short and for long arrays, then which measures to take.

import { init } from 'orte-ts';

const world = await init();
const [short, long, ...wanted] = process.argv.slice(2);
const peer = 1 - world.rank;

async function measure(name, count, batch, callsPerRound = 1) {
  if (wanted.length > 0 && !wanted.includes(name)) return;
  const times = [];
  for (let index = 0; index < 31; index++) {
    await world.barrier();
    const started = performance.now();
    await batch(count);
    times.push(((performance.now() - started) * 1000) / count / callsPerRound);
  }
  // The slower rank's, since a broadcast's root may run ahead.
  const slowest = Float64Array.from(times.slice(10));
  await world.allreduce(slowest, 'max');
  if (world.rank === 0) console.log(`${name} ${slowest.sort()[10]}`);
}

function pingPong(data, count) {
  for (let round = 0; round < count; round++) {
    if (world.rank === 0) world.sendSync(peer, data);
    world.recvSync(peer, data);
    if (world.rank === 1) world.sendSync(peer, data);
  }
}

async function awaitedPingPong(data, count) {
  for (let round = 0; round < count; round++) {
    if (world.rank === 0) await world.send(peer, data);
    await world.recv(peer, data);
    if (world.rank === 1) await world.send(peer, data);
  }
}

const repeat = (call) => async (count) => {
  for (let round = 0; round < count; round++) await call();
};

for (const [size, count, bytes] of [
  ['short', +short, 1],
  ['long', +long, 2 ** 20],
]) {
  const data = Buffer.alloc(bytes, 1);
  await measure(`ping-${size}`, count, (rounds) => pingPong(data, rounds), 2);
  await measure(`awaited-${size}`, count, (rounds) => awaitedPingPong(data, rounds), 2);
  const numbers = new Float64Array(Math.ceil(bytes / 8)).fill(0);
  await measure(
    `bcast-${size}`,
    count,
    repeat(() => world.bcast(numbers, 0)),
  );
  await measure(
    `allreduce-${size}`,
    count,
    repeat(() => world.allreduce(numbers, 'sum')),
  );
  await measure(
    `allgatherv-${size}`,
    count,
    repeat(() => world.allgatherv(numbers)),
  );
}
await measure(
  'barrier',
  +short,
  repeat(() => world.barrier()),
);
await world.finalize();
