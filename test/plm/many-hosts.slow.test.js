// Real launches on either side of the default radix and of the limit on concurrent launches.

import { useCluster } from '../support/cluster.js';
import { expectLines, oneOnEach } from './hosts.js';

describe('launching on many hosts', function () {
  this.timeout(180_000);
  const cluster = useCluster(130);

  for (const size of [64, 65, 130]) {
    it(`reaches each of ${size} hosts once`, async () => {
      const nodes = cluster.nodes.slice(0, size);
      expectLines(await cluster.mpirun([...oneOnEach(nodes), 'hostname']), nodes.toSorted());
    });
  }
});
