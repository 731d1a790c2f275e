import { dvmCases } from './dvm-cases.js';
import { restartCases, treeCases } from './restart-cases.js';
import { useSite } from './site.js';

describe('recovery over ssh', function () {
  this.timeout(120_000);
  const site = useSite('ssh');
  describe('a restart', () => {
    restartCases(site);
    treeCases(site);
  });
  describe('a DVM', () => dvmCases(site));
});
