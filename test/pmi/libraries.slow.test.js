// Debian's MPI libraries and Slurm's PMI-2 client, unmodified, on a cluster. test/interop runs the others.

import { expect } from 'chai';
import { APPLICATIONS, tryApplication } from '../interop/applications.js';
import { FEATURES, PROGRAMS, programFor, tryFeature } from '../interop/features.js';
import { LIBRARIES } from '../interop/libraries.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { startJob } from '../support/job.js';
import { ROOT } from '../support/run.js';

describe('real MPI libraries', function () {
  this.timeout(180_000);
  const cluster = useCluster(5);
  const three = cluster.nodes.slice(0, 3);

  /** A program that is started with no launcher, and finds ours first on PATH. */
  const runAlone = (argv) => cluster.run('head', argv, { env: { PATH: `${ROOT}/bin:${process.env.PATH}` } });

  function itServes(library, names) {
    for (const name of names)
      it(`${name}, and leaves nothing`, async () => {
        expect(await tryFeature(cluster, library, FEATURES[name], three)).to.equal(undefined);
      });
  }

  describe('Open MPI 4.1', () => {
    const library = LIBRARIES.openmpi41;
    needs('openmpi', 'applications');

    for (const [how, options] of Object.entries({
      'collecting addresses': [],
      'fetching addresses on demand': ['--mca', 'pmix_base_collect_data', '0'],
    }))
      it(`wires up on 5 hosts with radix 2, ${how}`, async () => {
        const tree = { options: ['--mca', 'routed_radix', '2', ...options] };
        expect(await tryFeature(cluster, library, FEATURES['wire-up'], cluster.nodes, tree)).to.equal(
          undefined,
        );
      });

    itServes(
      library,
      Object.keys(FEATURES).filter(
        (name) => !FEATURES[name].absent?.(library) && !['wire-up', 'reordered graph'].includes(name),
      ),
    );

    it('wires up ranks dealt round hosts that go by their addresses, and counts usable slots', async () => {
      const args = ['-H', '10.77.1.1:2,10.77.1.2:3', '--map-by', 'node', '-np', '4'];
      const result = await cluster.mpirun([...args, programFor(cluster, library, 'world'), '4', '0', '5']);
      expect(result).to.include({ status: 0, stdout: 'ok\n', stderr: '' });
    });

    it('describes each part of the command in MPI_INFO_ENV', async () => {
      const about = [programFor(cluster, library, 'about'), 'ompi_np', 'ompi_first_rank'];
      const { lines } = await cluster.mpirun([
        '-H',
        'node1:4',
        '-np',
        '1',
        ...about,
        ':',
        '-np',
        '2',
        ...about,
      ]);
      expect(lines).to.eql([0, 1, 2].map((rank) => `${rank} 4 ompi_np=1 2 ompi_first_rank=0 1`));
    });

    it('serves its PMIx library job keys, queries, a late commit and a fence time-out', async () => {
      const program = `${cluster.home}/pmix`;
      const prefix = execFileSync('sh', ['-c', 'echo /usr/lib/*/pmix2'], { encoding: 'utf8' }).trim();
      execFileSync('cc', ['-o', program, `${PROGRAMS}/pmix.c`, `-I${prefix}/include`, '-lpmix']);
      const result = await cluster.mpirun([
        '-H',
        'node1:2,node2:2',
        '--map-by',
        'node',
        program,
        'node1,node2',
      ]);
      expect(result).to.include({ status: 0, stdout: 'ok\n', stderr: '' });
    });

    it('splits by core and by NUMA node as the ranks are bound', async () => {
      const args = ['-H', 'node1:2', '-np', '2', '--cpu-set', '0', '--bind-to', 'core:overload-allowed'];
      const { lines } = await cluster.mpirun([...args, programFor(cluster, library, 'locality')]);
      expect(lines).to.eql(Array(2).fill('socket 2 numa 2 core 2'));
    });

    const crash = (...args) => [programFor(cluster, library, 'crash'), ...args];

    it('leaves no POSIX segment after Ctrl-C', async () => {
      const job = startJob(cluster, ['-H', 'node1:2', '--mca', 'shmem', 'posix', ...crash('never')]);
      await job.printed('^exchanging', 2);
      expect(cluster.leftovers()).to.match(/file \/dev\/shm\/open_mpi/);
      await job.signal('INT');
      await job.done;
      expect(cluster.leftovers()).to.equal('');
    });

    it('names a program that crashed behind a wrapper that runs on', async () => {
      const { stderr } = await cluster.mpirun([
        '-H',
        'node1:2',
        'sh',
        '-c',
        'sleep 600 & "$@"; wait',
        'sh',
        ...crash('9'),
      ]);
      expect(stderr).to.match(/^mpirun: rank 1 .* lost its MPI program/m);
    });

    it('leaves nothing in a TMPDIR with an accent', async () => {
      const TMPDIR = `${cluster.home}/tmp/caf\u00e9`;
      mkdirSync(TMPDIR, { recursive: true });
      const args = ['-H', 'head,node1', programFor(cluster, library, 'hello')];
      expect((await cluster.mpirun(args, { env: { TMPDIR } })).status).to.equal(0);
      expect(readdirSync(`${cluster.home}/tmp`, { recursive: true })).to.eql(['caf\u00e9']);
    });

    it("shows a message of the library once, and files every rank's", async () => {
      const options = [
        '-H',
        'node1:2,node2:2',
        '--output-filename',
        'logs',
        '--mca',
        'btl_tcp_if_exclude',
        'lo,1.2.3/8',
      ];
      const { stderr } = await cluster.mpirun([...options, programFor(cluster, library, 'hello')]);
      expect(stderr.match(/^WARNING: An invalid value/gm)).to.have.length(1);
      expect(stderr).to.match(/was sent 3 more times, by ranks [-,\d]+ /);
      for (const rank of [0, 1, 2, 3])
        expect(readFileSync(`${cluster.home}/logs/1/rank.${rank}/stderr`, 'utf8')).to.contain(
          'An invalid value',
        );
    });

    it('passes HPC Challenge on 2 hosts', async () => {
      expect(await tryApplication(cluster, APPLICATIONS['HPC Challenge, Open MPI 4.1'])).to.equal(undefined);
    });
  });

  describe('MPICH 4.0 on one host', () => {
    needs('mpich');
    itServes(LIBRARIES.mpich40, [
      'wire-up',
      'MPMD',
      'abort',
      'killed rank',
      'rank lost during start-up',
      'publish, lookup',
    ]);

    it('reaches -pmi-port from behind a wrapper that closes descriptors', async () => {
      const wrapped = ['sh', '-c', '"$0" 2 3>&-', programFor(cluster, LIBRARIES.mpich40, 'world')];
      const result = await cluster.mpirun(['-pmi-port', '-hosts', 'node1', '-n', '2', ...wrapped]);
      expect(result).to.include({ status: 0, stdout: 'ok\n' });
    });

    it('answers a singleton that asks for the universe size, and leaves nothing', async () => {
      const result = await runAlone([programFor(cluster, LIBRARIES.mpich40, 'about')]);
      expect(result).to.include({ status: 0, stdout: '0 -1\n', stderr: '' });
      await cluster.becomesClean();
    });
  });

  describe("Slurm's PMI-2 client", () => {
    needs('pmi2');
    it('exchanges keys, node attributes and names on 3 hosts', async () => {
      const program = `${cluster.home}/pmi2`;
      execFileSync('cc', ['-o', program, `${PROGRAMS}/pmi2.c`, '-lpmi2']);
      const result = await cluster.mpirun(['-H', 'node1:2,node2:2,node3:2', '-np', '6', program, '6', '2']);
      expect(result).to.include({ status: 0, stdout: 'ok\n', stderr: '' });
    });
  });
});
