// Runs the contract's checks. Rank 0 names each that all ranks have passed; a failure ends the job.

import { init } from 'orte-ts';
import { CHECKS } from './contract-checks.js';

const world = await init();
for (const [name, check] of Object.entries(CHECKS)) {
  try {
    await check(world);
  } catch (error) {
    world.abort(1, `${name}: ${error.stack}`);
  }
  await world.barrier();
  if (world.rank === 0) console.log(`passed: ${name}`);
}
await world.finalize();
