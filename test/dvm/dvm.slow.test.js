import { expect } from 'chai';
import { existsSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { useCluster } from '../support/cluster.js';
import { checkCleanAfterEach, ranks, signalOn, SLEEPERS, startJob, UP } from '../support/job.js';
import { eventually, ROOT } from '../support/run.js';

describe('persistent daemons', () => {
  const cluster = useCluster(3);
  const dvm = (...args) => cluster.run('head', [`${ROOT}/bin/orte-dvm`, ...args]);
  const status = async () => JSON.parse((await dvm('status', '--json')).stdout);
  const warm = (args, options) => cluster.mpirun(['--dvm', ...args], options);
  const startWarm = (args, options) => startJob(cluster, ['--dvm', ...args], options);
  const jobsAre = (...states) =>
    eventually(
      async () => `${(await status()).jobs.map(({ state }) => state)}` === `${states}`,
      `jobs: ${states}`,
    );

  describe('once started', () => {
    beforeEach(async () => {
      // node3 is below node1.
      writeFileSync(`${cluster.home}/hosts`, 'node1 slots=2\nnode2 slots=2\nnode3 slots=2\n');
      expect((await dvm('start', '--hostfile', 'hosts', '--mca', 'routed_radix', '2')).stdout).to.match(
        /is ready on 3 hosts/,
      );
    });
    afterEach(() => dvm('stop'));

    it("runs jobs with the caller's environment, directory, stdin, output and status", async () => {
      const script = 'init; barrier; finalize; echo $rank $HOSTNAME $WORD $PWD $(cat); echo err >&2';
      const good = await warm(['-N', '1', ...ranks(script)], {
        env: { WORD: 'hi' },
        cwd: '/usr',
        input: 'in',
      });
      expect(good.lines).to.eql(['0 node1 hi /usr in', '1 node2 hi /usr', '2 node3 hi /usr']);
      expect(good).to.include({ status: 0, stderr: 'err\nerr\nerr\n' });
      const bad = await warm(['-H', 'node3', '-np', '1', 'sh', '-c', 'echo ${WORD-unset}; exit 9']);
      expect(bad).to.include({ status: 9, stdout: 'unset\n' });
      expect(bad.stderr).to.match(/^mpirun: rank 0 on node3 .* exited with code 9/);
    });

    it('keeps a log, and says where', async () => {
      await warm(['-H', 'node2', '-np', '1', 'sh', '-c', 'exit 9 # secret']);
      const { log, hosts } = await status();
      expect((await dvm('status')).stdout).to.contain(`log: ${log}\n`);
      await signalOn(cluster, 'node2', 'KILL', hosts.find(({ name }) => name === 'node2').pid);
      await eventually(
        async () => (await cluster.run('head', ['cat', log])).stdout.includes('is back'),
        'its return',
      );
      await dvm('stop');
      const { stdout } = await cluster.run('head', ['cat', log]);
      expect(stdout).to.match(
        /info: started as pid \d+, on 3 hosts\n.* warn: job 1: sh ended with status 9\nmpirun: rank 0 on node2 [^]* warn: lost the daemon on node2 [^]* info: node2 is back\n.* info: stopping\n$/,
        stdout,
      );
      expect(stdout).not.to.contain('secret');
    });

    it('makes a restart wait for slots that another job was given meanwhile', async () => {
      // Rank 1 holds the first attempt open, so that the second job gets rank 0's slot.
      const script = `echo attempt $ORTE_RESTART_COUNT; [ $ORTE_RESTART_COUNT = 1 ] && exit
        if [ $rank = 1 ]; then trap '' TERM; touch holding; until [ -e let-go ]; do sleep 0.05; done
        else until [ -e holding ]; do sleep 0.05; done; exit 3; fi`;
      const restarting = startWarm([
        '-H',
        'node1:2',
        '--max-restarts',
        '1',
        '--grace',
        '60',
        ...ranks(script),
      ]);
      await jobsAre('stopping');
      const other = startWarm(['-H', 'node1:2', '-np', '1', ...SLEEPERS]);
      await other.ranksUp(1);
      writeFileSync(`${cluster.home}/let-go`, '');
      await jobsAre('queued', 'running');
      expect(restarting.stdout).not.to.contain('attempt 1');
      await other.signal('INT');
      expect(await restarting.done).to.deep.include({
        status: 0,
        lines: ['attempt 0', 'attempt 0', 'attempt 1', 'attempt 1'],
      });
    });

    it('runs jobs side by side, and queues those that do not fit', async () => {
      const first = startWarm(['-np', '4', ...SLEEPERS]);
      await first.ranksUp(4);
      expect((await warm(['-np', '2', 'hostname'])).lines).to.eql(['node3', 'node3']);
      const queued = startWarm(['-np', '6', 'hostname']);
      await jobsAre('running', 'queued');
      expect((await warm(['-np', '7', 'true'])).stderr).to.match(/slots/);
      await first.signal('INT');
      expect((await first.done).status).to.equal(130);
      expect((await queued.done).lines).to.have.length(6);
    });

    it('spawns into the slots that other jobs leave free, and no further', async () => {
      const bystander = startWarm(['-H', 'node2:2', ...SLEEPERS]);
      await bystander.ranksUp(2);
      const spawn = (
        count,
      ) => `printf '%s\\n' mcmd=spawn nprocs=${count} execname=hostname totspawns=1 endcmd >&$PMI_FD
        read -r -u $PMI_FD reply; echo $reply >&2`;
      const { lines, stderr } = await warm([
        '-np',
        '1',
        ...ranks(`init; ${spawn(4)}; ${spawn(3)}; finalize`),
      ]);
      expect(stderr).to.match(/not enough slots for 4 ranks: 3 free slots/);
      expect(stderr.match(/rc=-?\d/g)).to.eql(['rc=-1', 'rc=0']);
      expect(lines).to.eql(['node1', 'node3', 'node3']);
      await bystander.signal('TERM');
      await bystander.done;
    });

    it('ends only its own job when an mpirun is killed, or its output is blocked', async () => {
      const bystander = startWarm(['-N', '1', ...SLEEPERS]);
      await bystander.ranksUp(3);
      const blocked = startWarm(['-H', 'node3', '-np', '1', 'yes'], {
        prelude: 'mkfifo blocked; exec 3<>blocked',
        redirect: '>blocked',
      });
      await jobsAre('running', 'running');
      expect((await warm(['-H', 'node1', '-np', '1', 'seq', '500000'])).lines).to.have.length(500000);
      await blocked.signal('KILL');
      await jobsAre('running');
      expect(cluster.leftovers()).not.to.contain('yes');
      await bystander.signal('TERM');
      expect((await bystander.done).status).to.equal(143);
    });

    it('fails only the jobs on a lost host and below it, and launches them again', async () => {
      const [doomed, spared] = ['node3', 'node2'].map((host) =>
        startWarm(['-H', host, '-np', '1', ...ranks(`${UP}; until [ -e go ]; do sleep 0.05; done`)]),
      );
      await Promise.all([doomed.ranksUp(1), spared.ranksUp(1)]);
      await signalOn(cluster, 'node1', 'KILL', (await status()).hosts[0].pid);
      expect((await doomed.done).stderr).to.contain('lost the daemon on node1');
      writeFileSync(`${cluster.home}/go`, '');
      expect((await spared.done).status).to.equal(0);
      expect((await warm(['-np', '6', 'hostname'])).lines).to.have.length(6);
    });

    it('refuses a second DVM of one name, and other users', async () => {
      expect((await dvm('start', '-H', 'node1')).stderr).to.contain('is running already');
      const [socket] = (await cluster.run('head', ['sh', '-c', 'ls /tmp/orte-ts.*/dvm.default'])).lines;
      const other = await cluster.run(
        'head',
        ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups', 'stat', socket],
        { cwd: '/' },
      );
      expect(other.stderr).to.contain('Permission denied');
    });

    it('ends its jobs when it is stopped, and leaves nothing', async () => {
      const job = startWarm(['-np', '6', ...SLEEPERS]);
      await job.ranksUp(6);
      expect((await dvm('stop')).status).to.equal(0);
      const { status: code, stderr } = await job.done;
      expect([code, stderr.split('\n')[0]]).to.eql([1, 'mpirun: the DVM "default" was stopped']);
      await cluster.becomesClean();
    });

    it("stops though a job's reader is blocked, and that job's report counts the loss", async () => {
      const job = startWarm(['-np', '1', '--grace', '0.5', 'sh', '-c', 'touch writing; exec seq 100000000'], {
        prelude: 'mkfifo stuck; exec 3<>stuck',
        redirect: '>stuck',
      });
      await eventually(() => existsSync(`${cluster.home}/writing`), 'the rank');
      await sleep(500);
      expect((await dvm('stop')).status).to.equal(0);
      expect((await job.done).stderr).to.match(/was stopped[^]*dropped \d+ bytes of stdout/);
    });

    it('stays within reach when its directory in /tmp is removed', async () => {
      await cluster.run('head', ['sh', '-c', 'rm -r /tmp/orte-ts.*']);
      expect((await warm(['-np', '1', 'hostname'])).stdout).to.equal('node1\n');
      expect((await dvm('stop')).status).to.equal(0);
      expect(cluster.leftovers()).to.equal('');
    });

    it('runs further jobs on a host whose root shepherd was killed', async () => {
      const [root] = (await warm(['-np', '1', 'sh', '-c', 'ps -o ppid= -p $PPID'])).lines;
      await signalOn(cluster, 'node1', 'KILL', Number(root));
      expect((await warm(['-np', '1', 'hostname'])).stdout).to.equal('node1\n');
    });

    it('leaves nothing when it is killed', async () => {
      const job = startWarm(['-np', '6', ...SLEEPERS]);
      await job.ranksUp(6);
      await signalOn(cluster, 'head', 'KILL', (await status()).pid);
      expect((await job.done).stderr).to.contain('lost the DVM');
      await cluster.becomesClean();
    });
  });

  describe('starting', () => {
    checkCleanAfterEach(cluster);

    it('says how to start one when there is none', async () => {
      expect((await warm(['true'])).stderr).to.contain('start one with `orte-dvm start`');
    });

    it('fails whole when a host cannot be launched', async () => {
      const { status: code, stderr } = await dvm('start', '-H', 'node1,nowhere');
      expect(stderr).to.match(/^orte-dvm: could not start a daemon on nowhere/);
      expect(code).to.equal(1);
      await cluster.becomesClean();
    });

    it('can be named, and ends by itself when idle', async () => {
      await dvm('start', '--name', 'sweep', '--idle', '4', '-H', 'node2');
      expect((await cluster.mpirun(['--dvm-name', 'sweep', '-np', '1', 'hostname'])).stdout).to.equal(
        'node2\n',
      );
      await cluster.becomesClean();
    });
  });
});
