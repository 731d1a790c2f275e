// The latency sweep that lost 6 of its 40 sizes in the field.

import { mpirun } from '../support/run.js';
import { example, expectLatencyLine, ranks, sweepSizes } from './support/jobs.js';

describe('the latency test', function () {
  this.timeout(180_000);
  for (const size of sweepSizes([2, 6, 18, 42, 80], 80))
    it(`passes on ${size} ranks`, async () => {
      expectLatencyLine(await mpirun([...ranks(size), ...example('latency', '1', '100')]), size);
    });
});
