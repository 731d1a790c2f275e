// Hosts that all have docker0, at one address.

import { expect } from 'chai';
import { mkdirSync, readFileSync } from 'node:fs';
import { expectLines, useHosts } from '../plm/hosts.js';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { compile, LIBRARIES } from '../interop/libraries.js';
import { ROOT } from '../support/run.js';

describe('where hosts share an address', () => {
  const cluster = useCluster(2);
  needs('openmpi', 'applications');
  const hosts = useHosts(cluster);
  const BOTH = ['-H', 'node1:1,node2:1', '--timeout', '50'];
  const SHOW = ['sh', '-c', 'echo $OMPI_MCA_btl_tcp_if_exclude/$FI_TCP_IFACE'];
  const shown = async (options, env) => (await cluster.mpirun([...options, ...SHOW], { env })).lines[0];

  // As with no container running, the bridge has no carrier.
  const ADD_BRIDGE = `ip link add docker0 up type bridge; ip link add port up master docker0 type veth peer name unplugged
    ip address add 172.17.0.1/16 dev docker0`;
  before(() => Promise.all(cluster.nodes.map((node) => cluster.run(node, ['sh', '-ec', ADD_BRIDGE]))));

  it('runs an Open MPI program, also behind a script and under Python', async () => {
    const program = compile(
      LIBRARIES.openmpi41,
      `${ROOT}/test/interop/programs/world.c`,
      `${hosts.scratch}/world`,
    );
    const python = 'from mpi4py import MPI; assert len(MPI.COMM_WORLD.alltoall([bytes(1 << 20)] * 2)) == 2';
    for (const command of [
      [program, '2'],
      [hosts.script('wrapper', `${program} 2`)],
      ['/usr/bin/python3', '-c', python],
    ])
      expect(await cluster.mpirun([...BOTH, ...command])).to.include({ status: 0, stderr: '' });
  });

  it('names the interfaces to Open MPI and libfabric, only if several hosts of the job have the address', async () => {
    expect(await shown(BOTH)).to.equal('127.0.0.1/8,sppp,docker0/eth0');
    expectLines(await cluster.mpirun(['-H', 'head:1,node1:1', ...SHOW]), ['/', '/']);
  });

  it('leaves the choice to a user who has made one', async () => {
    expect(await shown([...BOTH, '-iface', 'eth0'])).to.equal('/eth0');
    expect(
      await shown([...BOTH, '--mca', 'btl_tcp_if_exclude', 'lo'], { FI_SOCKETS_IFACE: 'eth0' }),
    ).to.equal('lo/');
  });

  it('leaves it to a site whose Open MPI is anywhere on PATH', async () => {
    mkdirSync(`${hosts.scratch}/etc`);
    const usual = readFileSync('/etc/openmpi/openmpi-mca-params.conf', 'utf8');
    hosts.write(`${hosts.scratch}/etc/openmpi-mca-params.conf`, `${usual}\nbtl_tcp_if_include = eth0\n`);
    expect(await shown(BOTH, { PATH: `${process.env.PATH}:${hosts.scratch}/bin` })).to.equal('/eth0');
  });
});
