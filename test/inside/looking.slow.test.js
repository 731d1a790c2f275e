// Looking at a running job across hosts, cold and on a DVM, behind a wrapper script.

import { expect } from 'chai';
import { readFileSync, writeFileSync } from 'node:fs';
import { compile, installPrefix, LIBRARIES } from '../interop/libraries.js';
import { useCluster } from '../support/cluster.js';
import { checkCleanAfterEach, signalOn, startJob } from '../support/job.js';
import { needs } from '../support/needs.js';
import { eventually, ROOT } from '../support/run.js';
import { buildCrash, buildHog, LATE, WRAPPER } from './programs.js';

const HOSTS = ['-H', 'node1:2,node2:2'];
const TRAIN = `import os, time
def load_batch(): time.sleep(600)
def all_reduce(): time.sleep(600)
print("ready", flush=True)
load_batch() if os.environ["PMI_RANK"] == "2" else all_reduce()
`;

describe('inside a job', function () {
  this.timeout(120_000);
  needs('gdb', 'openmpi', 'conda');
  const cluster = useCluster(2);
  const tool = (name, args = [], host = 'head') => cluster.run(host, [`${ROOT}/bin/${name}`, ...args]);
  const top = async (host) => JSON.parse((await tool('orte-top', ['--json'], host)).stdout).jobs[0].ranks;
  const write = (name, text) => writeFileSync(`${cluster.home}/${name}`, text, { mode: 0o755 });
  const stop = async (job) => (await job.signal('TERM'), job.done);

  before(() => {
    buildHog(cluster.home);
    buildCrash(cluster.home);
    write('wrapper', WRAPPER);
    write('train.py', TRAIN);
    write('late.c', LATE);
    for (const name of ['openmpi41', 'openmpi5', 'mpich5'])
      compile(LIBRARIES[name], `${cluster.home}/late.c`, `${cluster.home}/${name}`, '-g');
  });

  for (const [kind, options] of Object.entries({ cold: HOSTS, 'on a DVM': ['--dvm'] }))
    describe(kind, () => {
      const start = (args, more) => startJob(cluster, [...options, ...args], more);
      if (kind === 'cold') checkCleanAfterEach(cluster);
      else {
        before(() => tool('orte-dvm', ['start', ...HOSTS]));
        after(() => tool('orte-dvm', ['stop']));
      }

      it('shows who is large, who is busy and who is stopped, on the head and on a compute node', async () => {
        const job = start(['./wrapper', './hog']);
        await job.printed('ready', 4);
        const ranks = await top();
        expect(
          ranks.map(({ rank, host, state, rssBytes }) => `${rank} ${host} ${state} ${rssBytes > 1e8}`),
        ).to.eql([
          '0 node1 sleeping false',
          '1 node1 running true',
          '2 node2 sleeping false',
          '3 node2 sleeping false',
        ]);
        await eventually(async () => (await top())[1].cpuPercent > 5, 'CPU time');
        expect((await tool('orte-top')).stdout).to.match(
          /^ +1 +node1 +\d+ +running +\d+% +10\d MiB .*<- large/m,
        );
        expect((await top('node1')).map(({ rank, rssBytes }) => [rank, rssBytes > 1e8])).to.eql([
          [0, false],
          [1, true],
        ]);

        const [{ jobs }] = JSON.parse((await tool('orte-ps', ['--json', `${await job.pid()}`])).stdout);
        await signalOn(cluster, 'node2', 'STOP', jobs[0].ranks[3].programPid);
        expect((await tool('orte-ps')).stdout).to.match(
          /^ +running: ranks 0-2 on node\[1-2\]\n +stopped: rank 3 on node2$/m,
        );
        expect((await tool('orte-ps', [], 'node2')).stdout).to.match(
          /rank 2: pid \d+, sleeping\n +rank 3: pid \d+, stopped\n/,
        );
        await stop(job);
      });

      it("merges Python's own frames, with the odd rank out first", async () => {
        const path = `PATH=${installPrefix('py-spy', ['py-spy'])}/bin:/usr/bin`;
        const job = start(['-x', path, './wrapper', '/usr/bin/python3', 'train.py']);
        await job.printed('ready', 4);
        const { stdout } = await tool('orte-ps', ['--get-stack-traces']);
        expect(stdout).to.match(
          /stack of rank 2 on node2:\n +#0 load_batch at train.py:2\n.*train.py:5\n +stack of ranks 0-1,3 on node\[1-2\]:\n +#0 all_reduce/,
        );
        await stop(job);
      });

      for (const library of ['openmpi5', 'mpich5'])
        it(`holds ${LIBRARIES[library].title} in MPI_Init while gdb attaches`, async () => {
          const job = start(['--stop-in-init', '-np', '3', './wrapper', `./${library}`]);
          await eventually(
            () => job.stderr.includes('--release'),
            () => job.stderr,
          );
          const [, pid] = /rank 2: node2, pid (\d+)/.exec(job.stderr);
          await cluster.run('node2', ['gdb', '-batch', '-p', pid, '-ex', 'set var answer = 7']);
          expect(job.stdout).to.equal('');
          await tool('orte-ps', /--release \d+/.exec(job.stderr)[0].split(' '));
          expect(await job.done).to.deep.include({
            status: 0,
            lines: ['rank 0 has 42', 'rank 1 has 42', 'rank 2 has 7'],
          });
        });

      it('shows gdb the MPIR process table', async () => {
        const commands = [
          'break MPIR_Breakpoint',
          'run',
          'print MPIR_debug_state',
          'print *MPIR_proctable@MPIR_proctable_size',
          'continue',
        ];
        const line = [`${ROOT}/dist/mpirun-mpir`, ...options, '-np', '3', './wrapper', './openmpi41'];
        const { stdout } = await cluster.run('head', [
          'gdb',
          '-batch',
          ...commands.flatMap((command) => ['-ex', command]),
          '--args',
          ...line,
        ]);
        const entries = [
          ...stdout.matchAll(/host_name = \S+ "(\w+)", executable_name = \S+ ".*?\/(\w+)", pid = [1-9]/g),
        ];
        expect(
          entries.map(([, host, program]) => `${host} ${program}`),
          stdout,
        ).to.eql(['node1 openmpi41', 'node1 openmpi41', 'node2 openmpi41']);
        expect(stdout).to.match(/\$1 = 1\n[^]*rank 2 has 42[^]*exited normally/);
      });

      for (const wrapper of [[], ['./wrapper']])
        it(`says where a core is, and gives its backtrace${wrapper.length > 0 ? ', behind a wrapper' : ''}`, async function () {
          const { stderr } = await start(['-np', '2', ...wrapper, './crash'], {
            prelude: 'rm -f core*; ulimit -c unlimited',
          }).done;
          // Where the machine pipes its cores away, all that can be said is to what.
          if (!/^[|@]/.test(readFileSync('/proc/sys/kernel/core_pattern', 'utf8')))
            expect(stderr).to.match(/it dumped core to \/\S+\n +#0 write_through at .*\n +#1 main/);
          else if (wrapper.length === 0) expect(stderr).to.contain('it dumped core into');
          else expect(stderr).to.contain('exited with code 139');
        });
    });

  describe('that would hang', () => {
    checkCleanAfterEach(cluster);

    it('ends a world of two MPI libraries, in an MPMD line or behind a wrapper', async () => {
      const chosen = ['sh', '-c', '[ $HOSTNAME = node1 ] && exec ./openmpi41; exec ./mpich5'];
      for (const line of [
        ['-np', '1', './openmpi41', ':', '-np', '1', './openmpi5'],
        ['-np', '4', 'bash', ...chosen.slice(1)],
      ]) {
        const { status, stderr } = await cluster.mpirun([...HOSTS, ...line]);
        expect(stderr).to.match(
          /^mpirun: rank \d on node\d runs a different MPI library from rank \d on node1.*\n +it has \/\S+libmpi/m,
        );
        expect(status).to.equal(1);
      }
    });

    it('names MPI_Finalize, and gives one notice of a long wait there', async () => {
      const jobs = ['openmpi41', 'openmpi5', 'mpich5'].map((library) =>
        startJob(cluster, ['-H', 'node1:1,node2:1', `./${library}`, '600']),
      );
      for (const job of jobs)
        await eventually(
          () => job.stderr.includes('MPI_Finalize'),
          () => job.stderr,
          60_000,
        );
      expect(
        (await tool('orte-ps')).stdout.match(
          /waiting in MPI_Finalize: rank 1 on node2; not arrived: rank 0 on node1/g,
        ),
      ).to.have.length(3);
      for (const job of jobs)
        expect((await stop(job)).stderr).to.match(
          /^mpirun: rank 1 on node2 has long been waiting in MPI_Finalize for rank 0 on node1\nmpirun: interrupted/,
        );
    });

    it("keeps a cut-off host's ranks in the list", async () => {
      const job = startJob(cluster, [...HOSTS, './hog']);
      await job.printed('ready', 4);
      cluster.testnet('cut', 'node2');
      const { stdout } = await tool('orte-ps');
      cluster.testnet('heal', 'node2');
      expect(stdout).to.match(/4 ranks on node\[1-2\]\n[^]*unreachable: ranks 2-3 on node2/);
      await stop(job);
    });
  });
});
