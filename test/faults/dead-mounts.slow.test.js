// A file system that never answers, as a lost NFS server's does, at each path that a user can name.

import { expect } from 'chai';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { useCluster } from '../support/cluster.js';
import { ranks, signalOn, startJob, UP } from '../support/job.js';
import { eventually, ROOT } from '../support/run.js';

describe('a dead mount', () => {
  const cluster = useCluster(2);
  let dead, holders;

  /** A FUSE mount whose server never reads a request. It lasts as long as its holder. */
  async function mountDead(host, path) {
    const script = `exec 9<>/dev/fuse; mount -ci -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0 dead "$0"; echo $$; exec sleep 600`;
    const holder = cluster.start(host, ['sh', '-ec', script, path]);
    await holder.printed('^\\d+$');
    holders.push({ host, path, holder });
  }

  beforeEach(async () => {
    dead = `${cluster.home}/dead`;
    holders = [];
    mkdirSync(dead, { recursive: true });
    for (const host of ['head', 'node1']) await mountDead(host, dead);
  });
  afterEach(async () => {
    for (const { host, path, holder } of holders) {
      await signalOn(cluster, host, 'KILL', parseInt(holder.stdout));
      await holder.done;
      await cluster.run(host, ['umount', '-cil', path]);
    }
    await cluster.becomesClean();
  });

  const script = () => {
    writeFileSync(`${cluster.home}/script`, `#!${dead}/python\n`, { mode: 0o755 });
    return `${cluster.home}/script`;
  };
  const link = () => {
    symlinkSync('dead/program', `${dead}-link`);
    return `${dead}-link`;
  };
  const CASES = {
    'the directory': () => ['-wdir', dead, 'true'],
    'the program': () => [`${dead}/program`],
    'a link to the program': () => [link()],
    'a folder of PATH': () => ['-x', `PATH=${dead}:/bin`, 'true'],
    "a script's interpreter": () => [script()],
    TMPDIR: () => ['-x', `TMPDIR=${dead}`, 'true'],
    'the hostfile': () => ['--hostfile', `${dead}/hosts`, 'true'],
    "ssh's configuration": () => ['--mca', 'plm_rsh_args', `-F ${dead}/config`, 'true'],
    'the directory for output': () => ['--output-filename', `${dead}/out`, 'true'],
    'a file for output': () => ['-outfile-pattern', `${dead}/out`, 'sh', '-c', 'echo lost; exec sleep 600'],
  };
  for (const [name, args] of Object.entries(CASES)) {
    it(`under ${name} does not outlast --timeout, and is named`, async () => {
      const { status, stderr } = await cluster.mpirun([
        '-H',
        'head,node1',
        '--timeout',
        '2.5',
        '--grace',
        '0',
        ...args(),
      ]);
      expect(stderr).to.contain('timed out').and.contain(dead);
      expect(status).to.equal(110);
    });
  }

  it('that a command only mentions, or that is late in PATH, does not hold the job up', async () => {
    for (const args of [
      ['sh', '-c', `echo ${dead}/name`],
      ['-x', `PATH=/bin:${dead}`, 'sh', '-c', 'echo word'],
    ]) {
      const { status, lines, stderr } = await cluster.mpirun([
        '-H',
        'head,node1',
        '--timeout',
        '20',
        ...args,
      ]);
      expect([status, lines.length, stderr]).to.eql([0, 2, '']);
    }
  });

  it("under a wrapper's program does not outlast --timeout", async () => {
    const args = ['-H', 'head,node1', '--timeout', '2.5', '--grace', '0', 'nice', `${dead}/program`];
    expect((await cluster.mpirun(args)).status).to.equal(110);
  });

  it('earns a notice, and does not keep a signal from ending the job', async () => {
    const job = startJob(cluster, ['-H', 'head,node1,node2', '-wdir', dead, 'true']);
    await eventually(() => job.stderr.includes(`cannot start yet: the file system of ${dead}`), 'the notice');
    await job.signal('INT');
    const { status, stderr } = await job.done;
    expect(stderr).to.contain(
      `the ranks on head,node1 could not start: the file system of ${dead} did not answer`,
    );
    expect(status).to.equal(130);
  });

  it('under the hostfile does not keep a signal from ending mpirun', async () => {
    const job = startJob(cluster, ['--hostfile', `${dead}/hosts`, 'true']);
    const isBlocked = async () => (await cluster.run('head', ['pgrep', '-r', 'D', 'orte-hnp'])).status === 0;
    await eventually(isBlocked, 'mpirun to block');
    await job.signal('TERM');
    const { status, stderr } = await job.done;
    expect(stderr).to.contain(`mpirun: interrupted\n  still waiting for ${dead}/hosts`);
    expect(status).to.equal(143);
  });

  it('that takes TMPDIR in mid-job is named, and the host is not called clean', async () => {
    const tmp = `${cluster.home}/tmp`;
    mkdirSync(tmp);
    const job = startJob(cluster, [
      '-H',
      'node2',
      '-np',
      '1',
      '-x',
      `TMPDIR=${tmp}`,
      ...ranks(`${UP}; exec sleep 600`),
    ]);
    await job.ranksUp(1);
    await mountDead('node2', tmp);
    await job.signal('TERM');
    const { status, stderr } = await job.done;
    expect(stderr)
      .to.contain('0 of 1 host confirmed')
      .and.match(new RegExp(`${tmp}/\\S+ could not be removed`));
    expect(status).to.equal(143);
  });

  it('holds up no other job of a DVM', async () => {
    const dvm = (...args) => cluster.run('head', [`${ROOT}/bin/orte-dvm`, ...args]);
    await dvm('start', '-H', 'head:8,node1:8');
    const stuck = Array.from({ length: 5 }, () =>
      cluster.mpirun(['--dvm', '-N', '1', '--timeout', '1.5', '-wdir', dead, 'true']),
    );
    expect((await Promise.all(stuck)).map(({ status }) => status)).to.eql(Array(5).fill(110));
    expect((await cluster.mpirun(['--dvm', '-N', '1', 'hostname'])).lines).to.eql(['head', 'node1']);
    expect((await dvm('stop')).status).to.equal(0);
  });
});
