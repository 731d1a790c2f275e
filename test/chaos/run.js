// `npm run chaos -- COUNT [--from SEED]`: any number of rounds. It needs root, for the cluster.

import { parseArgs } from 'node:util';
import { Cluster } from '../support/cluster.js';
import { HOSTS, playRound } from './round.js';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { from: { type: 'string', default: '1' } },
});
const first = Number(values.from);
const count = Number(positionals[0] ?? 100);

const cluster = new Cluster(HOSTS);
let failures = 0;
cluster.up();
try {
  for (let seed = first; seed < first + count; seed++) {
    try {
      console.log(await playRound(cluster, seed));
    } catch (error) {
      console.error(`FAILED ${error.message}`);
      failures++;
      cluster.down();
      cluster.up();
    }
  }
} finally {
  cluster.down();
}
console.log(`${count} rounds, ${failures} failed`);
process.exitCode = failures > 0 ? 1 : 0;
