// Hostfiles on a cluster, where names must lead to real daemons.

import { expect } from 'chai';
import { writeFileSync } from 'node:fs';
import { useCluster } from '../support/cluster.js';

const SHOW = ['sh', '-c', 'echo $PMI_RANK $(hostname) $MPI_LOCALNRANKS'];

describe('hosts on a cluster', () => {
  const cluster = useCluster(2);

  async function linesWith(text, args, env) {
    writeFileSync(`${cluster.home}/hosts`, text);
    const { lines, stderr } = await cluster.mpirun([...args, ...SHOW], { env });
    expect(stderr).to.equal('');
    return lines;
  }

  it('are used in the order given, from a file saved on Windows', async () => {
    const text = '\ufeff# hosts\r\nroot@node2 SLOTS = 2 port=22\r\n[::1]:1\r\nnode[1-1]:1';
    expect(await linesWith(text, ['--hostfile', 'hosts'])).to.deep.equal([
      '0 node2 2',
      '1 node2 2',
      '2 head 1',
      '3 node1 1',
    ]);
  });

  it("add up their slots when two names are one machine's", async () => {
    const lines = await linesWith('node1\nnode2\n10.77.1.1\n', [], { PBS_NODEFILE: 'hosts' });
    expect(lines).to.deep.equal(['0 node1 2', '1 node1 2', '2 node2 1']);
  });

  it('are left out by --nolocal under any name for this host', async () => {
    expect(await linesWith('10.77.0.1:1\nnode1:1\n', ['--hostfile', 'hosts', '--nolocal'])).to.deep.equal([
      '0 node1 1',
    ]);
  });

  it('have ranks yield when together they outnumber the cores that the hosts share', async () => {
    const cores = Number(/(\d+) cores?/.exec((await cluster.mpirun(['--dry-run', 'true'])).stdout)[1]);
    const yielding = async (hosts) =>
      new Set(
        (await cluster.mpirun(['-H', hosts, 'sh', '-c', 'echo ${OMPI_MCA_mpi_yield_when_idle-no}'])).lines,
      );
    expect(await yielding(`node1:${cores}`)).to.eql(new Set(['no']));
    expect(await yielding(`node1:${cores},node2:1`)).to.eql(new Set(['1']));
  });

  it('take ranks line by line from a rankfile', async () => {
    const text = 'rank 0=node2 slot=0\nrank 1=node1 slot=0\nrank 2=node2 slot=0\n';
    expect(await linesWith(text, ['-rf', 'hosts'])).to.deep.equal(['0 node2 2', '1 node1 1', '2 node2 2']);
  });
});
