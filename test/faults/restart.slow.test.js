import { expect } from 'chai';
import { writeFileSync } from 'node:fs';
import { useCluster } from '../support/cluster.js';
import {
  checkCleanAfterEach,
  daemonPid,
  hostList,
  ortePs,
  ranks,
  signalOn,
  startJob,
} from '../support/job.js';
import { eventually } from '../support/run.js';

describe('a restart', () => {
  const cluster = useCluster(2);
  checkCleanAfterEach(cluster);

  it('is called off when a host dies after it has confirmed its clean-up', async () => {
    const script = `if [ $rank = 1 ]; then trap '' TERM; touch holding; until [ -e let-go ]; do sleep 0.05; done
      else until [ -e holding ]; do sleep 0.05; done; exit 3; fi`;
    const options = [...hostList(cluster, 2), '--max-restarts', '1', '--grace', '60'];
    const job = startJob(cluster, [...options, ...ranks(script)]);
    const pid = await daemonPid(cluster, 'node1');
    const report = async () => (await ortePs(cluster))[0];
    await eventually(
      async () => `${(await report()).jobs[0].ranks?.map(({ host }) => host)}` === 'node2',
      "node1's clean-up",
    );
    await signalOn(cluster, 'node1', 'KILL', pid);
    await eventually(async () => (await report()).hosts[0].state === 'lost', 'the loss');
    writeFileSync(`${cluster.home}/let-go`, '');
    const { status, stderr } = await job.done;
    expect(status).to.equal(3);
    expect(stderr).to.match(
      /rank 0 on node1 .* exited with code 3\n[^]*no restart: lost the daemon on node1/,
    );
  });
});
