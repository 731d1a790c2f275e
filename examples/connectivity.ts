// Every rank exchanges a message with every other. With -v, each pair is named.
//
//   mpirun -np 4 node dist/examples/connectivity.js [-v]

import { init } from 'orte-ts';

const world = await init();
const { rank, size, host } = world;

async function check(peer: number): Promise<void> {
  const answer = new Int32Array(2);
  await Promise.all([world.send(peer, Int32Array.of(rank, peer)), world.recv(peer, answer)]);
  if (answer[0] !== peer || answer[1] !== rank) world.abort(1, `rank ${peer} sent ${answer.join(', ')}`);
  if (process.argv.includes('-v') && rank < peer) console.log(`rank ${rank} on ${host} reached rank ${peer}`);
}

const peers = Array.from({ length: size }, (_, peer) => peer).filter((peer) => peer !== rank);
await Promise.all(peers.map(check));
await world.barrier();
if (rank === 0) console.log(`Connectivity test on ${size} processes PASSED.`);
await world.finalize();
