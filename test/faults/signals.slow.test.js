import { expect } from 'chai';
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { useCluster } from '../support/cluster.js';
import {
  checkCleanAfterEach,
  daemonPid,
  ranks,
  signalOn,
  SLEEPERS,
  startJob,
  statusField,
  UP,
} from '../support/job.js';
import { eventually, MPIRUN } from '../support/run.js';

/** Rank 0 is beside mpirun, and rank 2 two links away. */
const HOSTS = ['-H', 'head,node1,node2', '--mca', 'routed_radix', '1'];
const WAIT = 'while :; do sleep 600 & wait; done';
const WITH_DETACHED_CHILD = ranks(
  `setsid sh -c 'env -i sleep 600 &'; echo x >$ORTE_SHM_DIR/segment; ${UP}; exec sleep 600`,
);

describe('signals', () => {
  const cluster = useCluster(2);
  checkCleanAfterEach(cluster);

  for (const [name, status] of [
    ['INT', 130],
    ['TERM', 143],
    ['HUP', 129],
  ]) {
    it(`SIG${name} reaches every rank as itself`, async () => {
      const job = startJob(cluster, [
        ...HOSTS,
        ...ranks(`trap 'echo got ${name} $rank; exit' ${name}; ${UP}; ${WAIT}`),
      ]);
      await job.ranksUp(3);
      await job.signal(name);
      const result = await job.done;
      expect(result.lines.filter((line) => line.startsWith('got'))).to.eql(
        [0, 1, 2].map((rank) => `got ${name} ${rank}`),
      );
      expect(result.stderr).to.contain(
        `mpirun: interrupted by SIG${name}\n  3 ranks were stopped; all 3 hosts confirmed that they are clean`,
      );
      expect(result.status).to.equal(status);
    });
  }

  it('ends the job at any moment of the launch', async () => {
    for (let delay = 0.005; delay < 0.6; delay *= 1.35) {
      const argv = [
        'timeout',
        '--preserve-status',
        '-s',
        'INT',
        `${delay}`,
        MPIRUN,
        ...HOSTS,
        'sleep',
        '600',
      ];
      expect((await cluster.run('head', argv)).status, `after ${delay} s`).to.equal(130);
      // A login that was cut short is not ours to wait for.
      await cluster.becomesClean();
    }
  });

  it('gives ranks their grace period, and collectives still work in it', async () => {
    const job = startJob(cluster, [
      ...HOSTS,
      '--grace',
      '600',
      ...ranks(`init; trap 'sleep 1; barrier; echo saved; exit' TERM; ${UP}; ${WAIT}`),
    ]);
    await job.ranksUp(3);
    await job.signal('TERM');
    expect((await job.done).lines.filter((line) => line === 'saved')).to.have.length(3);
  });

  it('kills ranks that outlast the grace period', async () => {
    const job = startJob(cluster, [
      ...HOSTS,
      '--grace',
      '0.3',
      ...ranks(`trap '' TERM; ${UP}; exec sleep 600`),
    ]);
    await job.ranksUp(3);
    await job.signal('TERM');
    expect((await job.done).status).to.equal(143);
  });

  it('kills at once on a second Ctrl-C', async () => {
    const job = startJob(cluster, [
      ...HOSTS,
      '--grace',
      '600',
      ...ranks(`trap 'echo no' INT; ${UP}; ${WAIT}`),
    ]);
    await job.ranksUp(3);
    await job.signal('INT');
    await job.printed('^no', 3);
    await sleep(100);
    await job.signal('INT');
    expect((await job.done).status).to.equal(130);
  });

  it('works while stdout is blocked', async () => {
    const job = startJob(cluster, [...HOSTS, ...ranks(`init; barrier; touch writing; exec yes`)], {
      redirect: '>blocked',
      prelude: 'mkfifo blocked; exec 3<>blocked',
    });
    await eventually(() => existsSync(`${cluster.home}/writing`), 'the ranks');
    await sleep(500);
    await job.signal('INT');
    expect((await job.done).status).to.equal(130);
  });

  it('forwards SIGUSR1 and SIGUSR2 once, and the job goes on', async () => {
    const script = `trap 'echo one $rank' USR1; trap 'echo two $rank; exit 0' USR2; ${UP}; while :; do sleep 0.05; done`;
    const job = startJob(cluster, [...HOSTS, ...ranks(script)]);
    await job.ranksUp(3);
    await job.signal('USR1');
    await job.printed('^one', 3);
    await job.signal('USR2');
    const { status, lines, stderr } = await job.done;
    expect(lines.filter((line) => !line.startsWith('up'))).to.eql([
      'one 0',
      'one 1',
      'one 2',
      'two 0',
      'two 1',
      'two 2',
    ]);
    expect({ status, stderr }).to.eql({ status: 0, stderr: '' });
  });

  it('stops the ranks and then mpirun on Ctrl-Z, and resumes them', async () => {
    const job = startJob(cluster, [...HOSTS, ...SLEEPERS]);
    const processes = [{ host: 'head', pid: await job.pid() }, ...(await job.ranksUp(3))];
    const states = async () =>
      (await Promise.all(processes.map(({ host, pid }) => statusField(cluster, host, pid, 'State')))).join(
        '',
      );
    await job.signal('TSTP');
    await eventually(async () => (await states()) === 'TTTT', 'all to stop');
    await job.signal('CONT');
    await eventually(async () => (await states()) === 'SSSS', 'all to go on');
    await job.signal('TERM');
    expect((await job.done).status).to.equal(143);
  });

  it('ignores SIGHUP under nohup', async () => {
    const job = startJob(cluster, [...HOSTS, ...SLEEPERS], { prelude: "trap '' HUP" });
    await job.ranksUp(3);
    await job.signal('HUP');
    await job.signal('TERM');
    expect((await job.done).status).to.equal(143);
  });

  it('cleans up after SIGKILL of mpirun', async () => {
    const job = startJob(cluster, [...HOSTS, ...WITH_DETACHED_CHILD]);
    await job.ranksUp(3);
    await daemonPid(cluster, 'node1');
    await job.signal('KILL');
    await job.done;
    await cluster.becomesClean();
  });

  it('cleans up after SIGKILL of a daemon, and names it and what was below it', async () => {
    const job = startJob(cluster, [...HOSTS, ...WITH_DETACHED_CHILD]);
    await job.ranksUp(3);
    await signalOn(cluster, 'node1', 'KILL', await daemonPid(cluster, 'node1'));
    const { status, stderr } = await job.done;
    expect(stderr)
      .to.match(/^mpirun: lost the daemon on node1 /)
      .and.contain('no confirmation from node[1-2]');
    expect(status).to.equal(255);
    await cluster.becomesClean();
  });

  it('gives ranks their grace when a daemon is told to end', async () => {
    const job = startJob(cluster, [...HOSTS, ...ranks(`trap 'echo saved; exit' TERM; ${UP}; ${WAIT}`)]);
    await job.ranksUp(3);
    await signalOn(cluster, 'node1', 'TERM', await daemonPid(cluster, 'node1'));
    const { status, stderr, stdout } = await job.done;
    expect(stderr).to.contain('node1: its daemon was sent SIGTERM');
    expect([status, stdout.match(/saved/g).length]).to.eql([1, 3]);
    await cluster.becomesClean();
  });

  for (const rank of [0, 2]) {
    it(`cleans up after SIGKILL of rank ${rank}'s shepherd`, async () => {
      const job = startJob(cluster, [...HOSTS, ...WITH_DETACHED_CHILD]);
      const { host, shepherd } = (await job.ranksUp(3))[rank];
      await signalOn(cluster, host, 'KILL', shepherd);
      const { status, stderr } = await job.done;
      expect(stderr).to.match(new RegExp(`${host}: the shepherd .* was killed`));
      expect(status).to.equal(1);
    });
  }

  for (const rank of [0, 2]) {
    it(`cleans up after SIGKILL of both shepherds above rank ${rank}`, async () => {
      const job = startJob(cluster, [...HOSTS, ...ranks(`setsid sleep 600 & ${UP}; exec sleep 600`)]);
      const { host, shepherd } = (await job.ranksUp(3))[rank];
      const both = [await statusField(cluster, host, shepherd, 'PPid'), shepherd];
      // Stopped first, or the death of one could end the other before its own signal.
      for (const name of ['STOP', 'KILL']) await signalOn(cluster, host, name, ...both);
      const { status, stderr } = await job.done;
      expect(stderr.split('\n')[0]).to.contain(host);
      expect(status).to.be.oneOf([1, 255]);
      await cluster.becomesClean();
    });
  }

  it('returns in bounded time when a daemon is stopped, and does not call its host clean', async () => {
    const job = startJob(cluster, [...HOSTS, '--grace', '0', ...SLEEPERS]);
    await job.ranksUp(3);
    const daemon = await daemonPid(cluster, 'node2');
    await signalOn(cluster, 'node2', 'STOP', daemon);
    await job.signal('INT');
    const { status, stderr } = await job.done;
    expect(stderr).to.contain('2 of 3 hosts confirmed').and.contain('no confirmation from node2');
    expect(status).to.equal(130);
    await signalOn(cluster, 'node2', 'CONT', daemon);
    await cluster.becomesClean();
  });
});
