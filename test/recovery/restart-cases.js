// Restarts after the loss of ranks, daemons and cables.

import { expect } from 'chai';
import { ortePs, ranks, signalOn, UP } from '../support/job.js';
import { eventually } from '../support/run.js';
import { IMPATIENT } from './site.js';

/** The first attempt stays. Later ones say where they ran. */
const STAY_ONCE = ranks(
  `if [ $ORTE_RESTART_COUNT = 0 ]; then ${UP}; exec sleep 600; fi; echo again $rank/$OMPI_COMM_WORLD_SIZE $HOSTNAME`,
);
const again = ({ lines }) => lines.flatMap((line) => /^again (.*)/.exec(line)?.[1] ?? []).join(', ');
const hosts = (count, slots = 1) => [
  '-H',
  Array.from({ length: count }, (_, index) => `node${index + 1}:${slots}`).join(),
];

export function restartCases(site) {
  const restarting = (...args) => site.start(['--max-restarts', '2', ...IMPATIENT, ...args.flat()]);

  it("moves a killed daemon's ranks to a spare, and leaves the others where they were", async () => {
    const job = restarting(hosts(4, 2), '-np', '6', STAY_ONCE);
    await site.signalDaemon((await job.ranksUp(6))[0]);
    const result = await job.done;
    // node1 is usually back before the restart. That changes nothing: a host that was lost comes after every spare.
    expect(again(result)).to.equal('0/6 node4, 1/6 node4, 2/6 node2, 3/6 node2, 4/6 node3, 5/6 node3');
    expect(result.stderr).to.match(/^mpirun: lost the daemon on node1 /m);
    expect(result.stderr).to.contain('mpirun: lost node1; the job now runs on node[2-4], with 6 ranks\n');
    expect(result.status).to.equal(0);
  });

  for (const signal of ['KILL', 'TERM'])
    it(`launches a daemon that got SIG${signal} again where there is no spare`, async () => {
      const job = restarting(hosts(2), STAY_ONCE);
      await site.signalDaemon((await job.ranksUp(2))[1], signal);
      const result = await job.done;
      expect(again(result), result.stderr).to.equal('0/2 node1, 1/2 node2');
      expect(result.status).to.equal(0);
    });

  it('starts the next attempt only when a host that is cut off must have killed its ranks', async () => {
    // The lock is on a file that all hosts share.
    const script = `exec 9>lock.$rank; flock -n 9 || echo overlap; ${STAY_ONCE[2]}`;
    const job = restarting(hosts(3), '-np', '2', ranks(script));
    await job.ranksUp(2);
    site.cut('node2');
    const result = await job.done;
    expect(result.stdout).not.to.contain('overlap');
    expect(again(result)).to.equal('0/2 node1, 1/2 node3');
    expect(result.status).to.equal(0);
  });

  it('restarts smaller with --min-np, and otherwise says why it cannot', async () => {
    const jobs = [['--min-np', '3'], []].map((options) => restarting(hosts(3, 2), options, STAY_ONCE));
    for (const job of jobs) await job.ranksUp(6);
    site.cut('node3');
    const [smaller, refused] = await Promise.all(jobs.map(({ done }) => done));
    expect(again(smaller)).to.equal('0/4 node1, 1/4 node1, 2/4 node2, 3/4 node2');
    expect(smaller.stderr).to.contain('lost node3; the job now runs on node[1-2], with 4 of its 6 ranks');
    expect(refused.stderr).to.contain(
      'cannot restart: without node3, the other hosts have no room for 6 ranks',
    );
    expect([smaller.status, refused.status]).to.eql([0, 255]);
  });

  it('waits for a host to return with --wait-for-hosts', async () => {
    const job = restarting(hosts(2), '--wait-for-hosts', '2m', STAY_ONCE);
    await job.ranksUp(2);
    site.cut('node2');
    await eventually(
      () => job.stderr.includes('waiting for node2 to come back'),
      () => job.stderr,
    );
    site.heal('node2');
    expect(again(await job.done)).to.equal('0/2 node1, 1/2 node2');
  });

  it('sets a host aside that was the first cause twice, and backs off', async () => {
    const script =
      '[ $HOSTNAME = node1 ] && exit 3; [ $ORTE_RESTART_COUNT = 2 ] || exec sleep 600; echo again $rank $HOSTNAME';
    const result = await restarting(hosts(3), '-np', '2', ranks(script)).done;
    expect(result.stderr).to.match(
      /restarting the job: restart 1 of 2\n[^]*restarting the job in 1 s: restart 2 of 2\n/,
    );
    expect(result.stderr).to.contain('set node1 aside; the job now runs on node[2-3]');
    expect(again(result)).to.equal('0 node3, 1 node2');
  });

  it('restarts a job that has stalled, and says where it was stuck', async () => {
    const script =
      '[ $rank$ORTE_RESTART_COUNT = 10 ] && exec sleep 600; init; barrier; finalize; echo again $rank';
    const result = await restarting(hosts(2), '--stall-timeout', '3s', ranks(script)).done;
    expect(result.stderr).to.match(
      /the job stalled: .* for 3 s\n +waiting in barrier 1: rank 0 on node1; not arrived: rank 1 on node2/,
    );
    expect(again(result)).to.equal('0, 1');
  });
}

/** A scheduler's daemons form no tree. */
export function treeCases(site) {
  it('launches again the hosts that a lost daemon only cut off', async () => {
    const job = site.start([
      '--max-restarts',
      '1',
      '--mca',
      'routed_radix',
      '1',
      ...hosts(4),
      '-np',
      '3',
      ...STAY_ONCE,
    ]);
    await site.signalDaemon((await job.ranksUp(3))[0]);
    // All four are launched again at once, so node1 may be back in time to keep its rank.
    expect(again(await job.done)).to.match(/^0\/3 node[14], 1\/3 node2, 2\/3 node3$/);
  });

  it('restarts though a host dies after it has confirmed its clean-up', async () => {
    const script = `[ $ORTE_RESTART_COUNT = 1 ] && exec echo again $rank $HOSTNAME; ${UP}
      if [ $rank = 1 ]; then trap '' TERM; echo holding; until [ -e go ]; do sleep 0.05; done; else exec sleep 600; fi`;
    const job = site.start([...hosts(2), '--max-restarts', '1', '--grace', '60', ...ranks(script)]);
    const [first] = await job.ranksUp(2);
    await job.printed('holding');
    await signalOn(site.cluster, 'node1', 'KILL', first.pid);
    const report = async () => (await ortePs(site.cluster))[0];
    await eventually(async () => (await report())?.jobs[0].state === 'stopping', 'the failure');
    const { pid } = (await report()).hosts[0];
    await signalOn(site.cluster, 'node1', 'KILL', pid);
    await eventually(async () => (await report()).hosts[0].pid !== pid, 'the loss');
    site.write('go');
    expect(again(await job.done)).to.equal('0 node1, 1 node2');
  });

  it('kills the ranks of a daemon that is stopped and has lost its link, before the next attempt', async () => {
    const script = `exec 9>lock.$rank; flock -n 9 || echo overlap; ${STAY_ONCE[2]}`;
    const job = site.start([...hosts(2), '--max-restarts', '1', ...ranks(script)]);
    const [, second] = await job.ranksUp(2);
    await site.signalDaemon(second, 'STOP');
    // The sshd that carries its link is above its front.
    const sshd =
      'pid=$0; until ps -o comm= -p $pid | grep -q sshd; do pid=$(ps -o ppid= -p $pid); done; kill -KILL $pid';
    await site.cluster.run('node2', ['sh', '-c', sshd, `${second.shepherd}`]);
    const result = await job.done;
    expect(result.stdout).not.to.contain('overlap');
    expect(again(result)).to.equal('0/2 node1, 1/2 node2');
  });
}
