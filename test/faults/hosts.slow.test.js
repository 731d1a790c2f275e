import { expect } from 'chai';
import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { useCluster } from '../support/cluster.js';
import {
  checkCleanAfterEach,
  daemonPid,
  hostList,
  ranks,
  signalOn,
  SLEEPERS,
  startJob,
  UP,
} from '../support/job.js';
import { eventually } from '../support/run.js';

/** Ranks that write until the test makes a file called `name`, and then meet once more. */
const until = (name) =>
  ranks(`init; ${UP}; until [ -e ${name} ]; do echo tick; sleep 0.2; done; barrier; finalize`);

describe('faults of hosts', () => {
  const cluster = useCluster(3);
  checkCleanAfterEach(cluster);
  const chain = () => [...hostList(cluster, 3), '--mca', 'routed_radix', '1'];

  it('names a host that is unknown, and starts no rank', async () => {
    const { status, stdout, stderr } = await cluster.mpirun(['-H', 'node1,nowhere,node2', 'echo', 'ran']);
    expect(stderr).to.match(/^mpirun: could not start a daemon on nowhere: /);
    expect({ status, stdout }).to.eql({ status: 255, stdout: '' });
    await cluster.becomesClean();
  });

  it('names the one host that lacks the program or the directory', async () => {
    await cluster.run('node1', ['sh', '-c', 'mkdir /tmp/here; cp /bin/sleep /tmp/here']);
    const program = await cluster.mpirun([...hostList(cluster, 2), '/tmp/here/sleep', '600']);
    const directory = await cluster.mpirun([...hostList(cluster, 2), '-wdir', '/tmp/here', 'sleep', '600']);
    await cluster.run('node1', ['rm', '-r', '/tmp/here']);
    expect(program.stderr).to.contain('rank 1 on node2 could not start: /tmp/here/sleep was not found');
    expect(directory.stderr).to.contain(
      'rank 1 on node2 could not start: the directory /tmp/here does not exist',
    );
    expect([program.status, directory.status]).to.eql([127, 1]);
  });

  for (const root of ['/tmp', '/dev/shm']) {
    it(`names a host whose ${root} is full`, async () => {
      await cluster.run('node2', [
        'sh',
        '-c',
        `mount -t tmpfs -o size=64k full ${root}; cat /dev/zero >${root}/ballast`,
      ]);
      const { status, stderr } = await cluster.mpirun([...chain(), 'sleep', '600']);
      const left = await cluster.run('node2', ['sh', '-c', `ls ${root}; umount ${root}`]);
      expect(stderr).to.contain(`node2: ${root} is full`);
      expect([status, left.stdout]).to.eql([1, 'ballast\n']);
    });
  }

  it('says which hosts it waited for when a launch is interrupted', async () => {
    cluster.testnet('cut', 'node3');
    const { status, stderr } = await cluster.mpirun([...hostList(cluster, 3), '--timeout', '2.5', 'true']);
    cluster.testnet('heal', 'node3');
    expect(stderr).to.match(/timed out.*\n {2}still waiting for .*node\S*3/);
    expect(status).to.equal(110);
    await cluster.becomesClean();
  });

  it('names a host whose cable is pulled, and that host cleans itself, all at the defaults', async function () {
    this.timeout(120_000);
    const job = startJob(cluster, [...chain(), ...SLEEPERS]);
    await job.ranksUp(3);
    cluster.testnet('cut', 'node2');
    const { status, stderr } = await job.done;
    expect(stderr)
      .to.match(/^mpirun: lost the daemon on node2 .*not answered on the network for 30 s/)
      .and.contain('no confirmation from node[2-3]');
    expect(status).to.equal(255);
    await cluster.becomesClean(60_000);
    cluster.testnet('heal', 'node2');
  });

  it("ends the ranks behind a jump host when mpirun's host is cut off", async () => {
    const jump = ['--mca', 'plm_rsh_args', '-J node2', '--mca', 'routed_dead_after', '2'];
    const job = startJob(cluster, ['-H', 'node1', '-np', '1', ...jump, ...SLEEPERS]);
    await job.ranksUp(1);
    cluster.testnet('cut', 'head');
    await eventually(
      () => !/^node1: (file|.* (sleep|orted|shepherd))/m.test(cluster.leftovers()),
      'node1 to clean itself',
    );
    cluster.testnet('heal', 'head');
    expect((await job.done).status).to.equal(255);
    await cluster.becomesClean();
  });

  it('names a host that falls silent behind an agent', async () => {
    writeFileSync(`${cluster.home}/agent`, '#!/bin/sh\nexec ssh "$@"\n', { mode: 0o755 });
    const agent = ['--mca', 'plm_rsh_agent', './agent', '--mca', 'routed_dead_after', '2'];
    const job = startJob(cluster, ['-H', 'node1', '-np', '1', ...agent, ...SLEEPERS]);
    await job.ranksUp(1);
    cluster.testnet('cut', 'node1');
    expect((await job.done).stderr).to.match(/^mpirun: lost the daemon on node1 .*silent for 4 s/);
    cluster.testnet('heal', 'node1');
    await cluster.becomesClean(60_000);
  });

  it('rides out a network stall of several seconds', async () => {
    const job = startJob(cluster, [...chain(), ...until('healed')]);
    await job.ranksUp(3);
    cluster.testnet('cut', 'node2');
    await sleep(5000);
    cluster.testnet('heal', 'node2');
    writeFileSync(`${cluster.home}/healed`, '');
    expect(await job.done).to.include({ status: 0, stderr: '' });
  });

  it('outlasts an mpirun and a daemon that are stopped for many times the limit for a lost host', async () => {
    const job = startJob(cluster, [...chain(), '--mca', 'routed_dead_after', '1', ...until('resumed')]);
    await job.ranksUp(3);
    const daemon = await daemonPid(cluster, 'node2');
    const hnp = await job.hnpPid();
    await signalOn(cluster, 'head', 'STOP', hnp);
    await signalOn(cluster, 'node2', 'STOP', daemon);
    await sleep(6000);
    await signalOn(cluster, 'head', 'CONT', hnp);
    await signalOn(cluster, 'node2', 'CONT', daemon);
    writeFileSync(`${cluster.home}/resumed`, '');
    expect(await job.done).to.include({ status: 0, stderr: '' });
  });
});
