// What takes a real MPI library: ULFM, hosts that a spawn adds, and jobs that connect to each other.

import { expect } from 'chai';
import { compile, LIBRARIES } from '../interop/libraries.js';
import { signalOn } from '../support/job.js';
import { needs } from '../support/needs.js';
import { ROOT } from '../support/run.js';
import { IMPATIENT } from './site.js';

/** Over UCX, MPICH's port names do not fit MPI_MAX_PORT_NAME. */
const OVER_LIBFABRIC = { MPIR_CVAR_CH4_NETMOD: 'ofi' };

function programsOf(site, ...libraries) {
  const path = (name, library) => `${site.cluster.home}/${name}-${library}`;
  before(() => {
    for (const [name, library, folder = 'test/recovery'] of libraries)
      compile(LIBRARIES[library], `${ROOT}/${folder}/${name}.c`, path(name, library));
  });
  return path;
}

/** Where the ranks ran once the replacements had joined, in the order of their hosts. */
const mergedOn = ({ stdout }) =>
  [...stdout.matchAll(/^merged \d+ (\S+)/gm)]
    .map(([, host]) => host)
    .sort()
    .join(' ');

export function ulfmCases(site) {
  needs('conda');
  const program = programsOf(
    site,
    ['ulfm', 'openmpi5'],
    ['survive', 'openmpi5', 'examples'],
    ['pair', 'mpich5'],
  );
  const start = (hosts, ...args) =>
    site.start([
      '--with-ft',
      'ulfm',
      ...IMPATIENT,
      '-H',
      hosts,
      '-np',
      '4',
      program('ulfm', 'openmpi5'),
      ...args,
    ]);

  it('lets the example survive a kill, behind a wrapper too', async () => {
    const wrapped = ['sh', '-c', '"$0"; exit $?', program('survive', 'openmpi5')];
    const { status, stdout, stderr } = await site.mpirun([
      '--enable-recovery',
      '-H',
      'node1:2,node2:2',
      ...wrapped,
    ]);
    expect(stdout, stderr).to.equal('the total is 5005000, from 3 survivors\n');
    expect(stderr).to.contain('the job finished with 3 survivors; it lost 1 rank: rank 1 on node1\n');
    expect(status).to.equal(0);
  });

  it('spawns a replacement into the freed slot', async () => {
    const job = start('node1:2,node2:2', '1');
    const [, , victim] = await job.ranksUp(4);
    await signalOn(site.cluster, victim.host, 'KILL', victim.pid);
    const result = await job.done;
    expect(mergedOn(result), result.stderr).to.equal('node1 node1 node2 node2');
    expect(result.status).to.equal(0);
  });

  it("costs only a killed daemon's own ranks, whatever the radix", async () => {
    const job = site.start([
      '--with-ft',
      'ulfm',
      '--mca',
      'routed_radix',
      '1',
      '-H',
      'node1:1,node2:1,node3:1',
      program('ulfm', 'openmpi5'),
      '0',
    ]);
    await site.signalDaemon((await job.ranksUp(3))[0]);
    const { status, stdout, stderr } = await job.done;
    expect(stdout.match(/shrunk to \d/g), stderr).to.eql(['shrunk to 2', 'shrunk to 2']);
    expect(stderr).to.match(/lost the daemon on node1 .*; the job goes on without rank 0\n/);
    expect(status).to.equal(0);
  });

  it('replaces the ranks behind a pulled cable on a spare', async () => {
    const job = start('node1:2,node2:2,node3:2', '1');
    await job.ranksUp(4);
    site.cut('node2');
    const result = await job.done;
    expect(mergedOn(result), result.stderr).to.equal('node1 node1 node3 node3');
    expect(result.stderr).to.contain('lost 2 ranks: ranks 2-3 on node2');
    expect(result.status).to.equal(0);
  });

  it("starts a daemon on a spawn's add-host", async () => {
    const job = start('node1:2,node2:2', '1', 'node4:1');
    const [, victim] = await job.ranksUp(4);
    await signalOn(site.cluster, victim.host, 'KILL', victim.pid);
    const result = await job.done;
    expect(mergedOn(result), result.stderr).to.equal('node1 node2 node2 node4');
  });

  it('fails if no rank survives', async () => {
    const job = site.start(['--with-ft', 'ulfm', '-H', 'node1:2', program('ulfm', 'openmpi5'), '1']);
    await signalOn(site.cluster, 'node1', 'KILL', ...(await job.ranksUp(2)).map(({ pid }) => pid));
    expect((await job.done).status).to.equal(137);
  });

  it('ends a job whose rank dies before MPI_Init', async () => {
    const script = '[ $OMPI_COMM_WORLD_RANK = 1 ] && exit 3; exec "$0" 0';
    const { status, stderr } = await site.mpirun([
      '--with-ft',
      'ulfm',
      '-H',
      'node1:2',
      'sh',
      '-c',
      script,
      program('ulfm', 'openmpi5'),
    ]);
    expect(stderr).to.match(/^mpirun: rank 1 on node1 .* exited with code 3\n/m);
    expect(status).to.equal(3);
  });

  it('is refused for MPICH', async () => {
    const { status, stderr } = await site.mpirun(['--with-ft', 'ulfm', program('pair', 'mpich5')]);
    expect(stderr).to.contain('MPICH has no usable ULFM');
    expect(status).to.equal(1);
  });
}

export function connectCases(site) {
  needs('conda', 'openmpi');
  const libraries = ['openmpi41', 'openmpi5', 'mpich5'];
  const program = programsOf(site, ...libraries.map((library) => ['pair', library]));
  const start = (library, options, ...args) =>
    site.start([...options, '-np', '2', '--map-by', 'node', program('pair', library), ...args], {
      env: OVER_LIBFABRIC,
    });

  for (const library of libraries)
    it(`connects two jobs of ${LIBRARIES[library].title} by a published name`, async () => {
      await site.dvm('start', '-H', 'node1:2,node2:2');
      const server = start(library, ['--dvm'], 'server', 'name');
      await server.printed('listening');
      const client = await start(library, ['--dvm'], 'client', 'name').done;
      expect(client, client.stderr).to.include({ status: 0, stdout: 'got 21\n' });
      expect(await server.done).to.include({ status: 0, stdout: 'listening\ngot 201\n' });
    });

  it('fails a job whose partner dies', async () => {
    await site.dvm('start', '-H', 'node1:2,node2:2');
    const server = start('openmpi5', ['--dvm'], 'server', 'name');
    await server.printed('listening');
    expect((await start('openmpi5', ['--dvm'], 'client', 'name', 'die').done).status).to.equal(137);
    expect((await server.done).status).not.to.equal(0);
  });

  for (const library of ['openmpi41', 'openmpi5'])
    it(`gives ${LIBRARIES[library].title} an error where the two have no DVM in common`, async () => {
      const hosts = ['-H', 'node1:1,node2:1'];
      const server = start(library, hosts, 'server', 'port');
      await server.printed('listening');
      const { status, stderr } = await start(library, hosts, 'client', 'port').done;
      expect(stderr).to.contain('MPI_Comm_connect failed: the job that opened the port has another mpirun');
      expect(status).not.to.equal(0);
      await server.signal('TERM');
      await server.done;
    });
}
