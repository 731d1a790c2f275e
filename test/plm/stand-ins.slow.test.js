// Jobs under stand-ins for PBS, LSF and Flux, of which we have no packages, on hosts that the user cannot ssh to.

import { expect } from 'chai';
import { mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { useCluster } from '../support/cluster.js';
import { eventually, MPIRUN, ROOT } from '../support/run.js';
import { expectFailure, expectLines, useHosts } from './hosts.js';

const SCHEDULERS = {
  PBS: {
    program: 'pbs_tmrsh',
    names: ['--mca plm tm', '-launcher pbs', '-bootstrap pbsdsh'],
    variables: (job, write) => ({
      PBS_ENVIRONMENT: 'PBS_BATCH',
      PBS_JOBID: '7.head',
      PBS_TASKNUM: 'head',
      PBS_NODEFILE: write(`${job}/nodes`, 'head\nnode1\nnode1\nnode2\n'),
      PBS_CONF_FILE: write(`${job}/pbs.conf`, `PBS_SERVER=head\nPBS_EXEC=${job}\n`),
    }),
  },
  LSF: {
    program: 'blaunch',
    names: ['--mca plm lsf', '-bootstrap lsf'],
    variables: (job) => ({
      LSB_JOBID: '7',
      LSB_MCPU_HOSTS: 'head 1 node1 2 node2 1',
      LSF_BINDIR: `${job}/bin`,
    }),
  },
  Flux: {
    program: 'flux',
    names: ['--mca plm flux'],
    variables: (job) => ({ FLUX_URI: `local://${job}`, PATH: `${job}/bin:${process.env.PATH}` }),
  },
};

describe("launching through a scheduler's own launcher", () => {
  const cluster = useCluster(2);
  const hosts = useHosts(cluster);
  const ALL = ['head', 'node1', 'node1', 'node2'];
  const read = (name) => readFileSync(`${hosts.scratch}/${name}`, { encoding: 'utf8', flag: 'a+' });
  const taskFiles = () => readdirSync(cluster.home).filter((name) => name.startsWith('.orte-ts'));
  let env;
  const mpirun = (...args) => cluster.mpirun(args, { env });
  const openSsh = () =>
    hosts.append(`${cluster.home}/.ssh/authorized_keys`, readFileSync(`${cluster.home}/.ssh/id_ed25519.pub`));

  function useScheduler({ program, variables }) {
    beforeEach(() => {
      hosts.write(`${cluster.home}/.ssh/authorized_keys`, hosts.newKey('scheduler-key').line);
      mkdirSync(`${hosts.scratch}/bin`);
      symlinkSync(`${ROOT}/test/plm/${program}`, `${hosts.scratch}/bin/${program}`);
      env = variables(hosts.scratch, hosts.write);
    });
  }

  async function startSleepers() {
    const script = `echo pid $$; exec "$0" sh -c 'echo up; exec sleep 600'`;
    const job = cluster.start('head', ['sh', '-c', script, MPIRUN], { env });
    await job.printed('^up', ALL.length);
    return job;
  }

  for (const [title, scheduler] of Object.entries(SCHEDULERS))
    describe(title, () => {
      useScheduler(scheduler);

      it('starts one task on each other host by default, whatever the radix, with no key in sight', async () => {
        expectLines(await mpirun('--mca', 'routed_radix', '1', 'hostname'), ALL);
        expect(read('commands').match(/^\w+/gm).sort()).to.eql(['node1', 'node2']);
        expect(read('commands')).not.to.match(/[\da-f]{32}/);
        expect([read('output'), taskFiles()]).to.eql(['', []]);
      });

      it("takes the peers' names for it, and for ssh", async () => {
        for (const name of scheduler.names) expectLines(await mpirun(...name.split(' '), 'hostname'), ALL);
        for (const name of ['rsh', '^tm,lsf'])
          expectFailure(await mpirun('--mca', 'plm', name, 'true'), /Permission denied/);
        const outside = await cluster.mpirun([...scheduler.names[0].split(' '), '-H', 'node1', 'true']);
        expectFailure(outside, new RegExp(`not a parallel job of ${title}`));
      });

      it('carries stdin and a status', async () => {
        const result = await cluster.mpirun(['-H', 'node2', '-np', '1', 'sh', '-c', 'wc -c; exit 5'], {
          env,
          input: Buffer.alloc(3e6),
        });
        expect(result).to.include({ status: 5, stdout: '3000000\n' });
      });

      it("leaves nothing when the scheduler kills a task's session", async () => {
        const job = await startSleepers();
        await hosts.must('node2', ['pkill', '-KILL', '--session', /node2 (\d+)/.exec(read('sessions'))[1]]);
        expect((await job.done).stderr).to.match(/^mpirun: lost the daemon on node2/);
      });

      it('leaves nothing when mpirun is killed', async () => {
        const job = await startSleepers();
        await hosts.must('head', ['sh', '-c', `kill -KILL ${/pid (\d+)/.exec(job.stdout)[1]}`]);
        expect((await job.done).stderr).to.equal('');
      });

      it('uses ssh, and says so, for a host that the scheduler will not start a task on', async () => {
        openSsh();
        hosts.append(`${hosts.base}/etc_hosts`, '10.77.1.2 extra\n');
        hosts.append(`${cluster.home}/.ssh/known_hosts`, `extra ${hosts.hostKeyLine()}`);
        const { status, lines, stderr } = await mpirun(
          '--mca',
          'ras',
          '^tm,lsf,flux',
          '-H',
          'node1:1,extra:1',
          'hostname',
        );
        expect([status, lines]).to.eql([0, ['node1', 'node2']]);
        expect(stderr).to.match(
          /^mpirun: using ssh where the scheduler cannot .* on extra: .* not (a node|in the|a host of).*\n$/,
        );
      });
    });

  describe('LSF, on a host without this installation', () => {
    useScheduler(SCHEDULERS.LSF);

    it('sends the daemon through blaunch', async () => {
      await hosts.hideInstallation('node1');
      expectLines(await mpirun('hostname'), ALL);
    });
  });

  describe('Flux', () => {
    useScheduler(SCHEDULERS.Flux);

    it("gives ranks their own host's broker", async () => {
      expectLines(await mpirun('--nolocal', '-N', '1', 'printenv', 'FLUX_URI'), [
        'local://node1',
        'local://node2',
      ]);
    });

    it("takes no hosts from another user's instance, or within a task", async () => {
      for (const more of [{ OWNER_OF_FLUX: '999' }, { FLUX_JOB_ID: 'f2' }])
        expectLines(await cluster.mpirun(['-N', '1', 'hostname'], { env: { ...env, ...more } }), ['head']);
    });
  });

  describe('PBS, whose tasks have no streams', () => {
    useScheduler(SCHEDULERS.PBS);

    it("gives ranks their own task's number", async () => {
      expectLines(await mpirun('sh', '-c', 'echo $PBS_TASKNUM'), ALL);
    });

    it('says that a host lacks this installation, and uses ssh for it unless told not to', async () => {
      await hosts.hideInstallation('node1');
      expectFailure(
        await mpirun('--mca', 'plm', 'tm', 'hostname'),
        /on node1: it does not have this installation/,
      );
      openSsh();
      expect(await mpirun('hostname')).to.deep.include({ status: 0, lines: ALL });
    });

    it("keeps a task's script private, and removes it if mpirun is killed before the task has", async () => {
      hosts.write(`${hosts.scratch}/bin/slow`, '');
      const stuck = hosts.script(
        'pbs_tmrsh',
        `until [ ! -e ${hosts.scratch}/bin/slow ]; do sleep 0.05; done`,
      );
      const path = { PATH: `${stuck.replace(/\/\w+$/, '')}:${process.env.PATH}` };
      const job = cluster.start('head', ['sh', '-c', 'echo $$; exec "$0" true', MPIRUN], {
        env: { ...env, ...path },
      });
      await eventually(() => taskFiles().length === 2, 'the scripts');
      expect(await hosts.must('head', ['stat', '-c%a', ...taskFiles()])).to.equal('600\n600\n');
      await hosts.must('head', [
        'sh',
        '-c',
        `kill -KILL ${parseInt(job.stdout)}; rm ${hosts.scratch}/bin/slow`,
      ]);
      await eventually(() => taskFiles().length === 0, 'their removal');
    });
  });
});
