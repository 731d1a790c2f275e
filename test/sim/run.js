// `npm run simulate -- [COUNT] [--from SEED]` runs seeds; `--scale HOSTS` runs one large job of 100 ranks a host.

import { parseArgs } from 'node:util';
import { COSTS, runAtScale } from './scale.js';
import { runSeed } from './scenario.js';

const options = { from: { type: 'string', default: '1' }, scale: { type: 'string' } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const [count, from, hosts] = [positionals[0] ?? 1000, values.from, values.scale ?? 0].map(Number);
if (![count, from, hosts].every((value) => Number.isInteger(value) && value >= 0)) {
  console.error('usage: npm run simulate -- [COUNT] [--from SEED] [--scale HOSTS]');
  process.exit(2);
}

if (hosts > 0) {
  console.log('simulated, with these costs:', COSTS);
  console.log(runAtScale(hosts, 100));
} else {
  const faults = {};
  for (let seed = from; seed < from + count; seed++) {
    const played = runSeed(seed);
    for (const name of [...played.faults, ...played.features]) faults[name] = (faults[name] ?? 0) + 1;
  }
  console.table(faults);
  console.log(`${count} seeds from ${from} passed`);
}
