import { dvmCases } from './dvm-cases.js';
import { restartCases } from './restart-cases.js';
import { useSite } from './site.js';

describe('recovery under Slurm', function () {
  this.timeout(120_000);
  const site = useSite('Slurm');
  describe('a restart', () => {
    restartCases(site);
  });
  describe('a DVM', () => dvmCases(site));
});
