import { checkCleanAfterEach } from '../support/job.js';
import { useCluster } from '../support/cluster.js';
import { HOSTS, playRound } from './round.js';

describe('two faults at random moments', function () {
  this.timeout(120_000);
  const cluster = useCluster(HOSTS);
  checkCleanAfterEach(cluster);

  for (let seed = 1; seed <= 8; seed++)
    it(`end in a true status and a clean cluster, with seed ${seed}`, () => playRound(cluster, seed));
});
