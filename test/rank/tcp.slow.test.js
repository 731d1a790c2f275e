// TCP between hosts, and `mpirun --check-links`, in the sealed cluster.

import { expect } from 'chai';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { run } from '../support/run.js';
import {
  CONTRACT,
  example,
  expectFailure,
  expectSuccess,
  keepsTheContract,
  mca,
  ranks,
  scene,
} from './support/jobs.js';

describe('TypeScript ranks on several hosts', function () {
  this.timeout(120_000);
  const cluster = useCluster(3);
  const twoHosts = ['-H', 'node1,node2', '-np', '2'];

  async function shell(host, line) {
    const { status, stderr } = await cluster.run(host, ['sh', '-ec', line]);
    expect(status, stderr).to.equal(0);
  }

  /** `rule` drops some of what reaches `host` for as long as `test` runs. */
  async function dropping(host, rule, test) {
    await shell(
      host,
      `nft 'table ip faults { chain in { type filter hook input priority 0; ${rule} drop; }; }'`,
    );
    try {
      await test();
    } finally {
      await shell(host, 'nft delete table ip faults');
    }
  }

  // Every host has the same docker0, and a bridge of its own that the others' packets never reach.
  before(async () => {
    for (const [index, host] of cluster.nodes.entries())
      for (const [name, address] of [
        ['docker0', '172.17.0.1/16'],
        ['virbr0', `192.168.122.${index + 1}/24`],
      ])
        await shell(
          host,
          `ip link add ${name} up type veth peer name ${name}-end; ip link set ${name}-end up; ip addr add ${address} dev ${name}`,
        );
  });

  afterEach(() => expect(cluster.leftovers()).to.equal(''));

  describe('with shared memory within a host and TCP between', () =>
    keepsTheContract(
      () =>
        cluster.mpirun(
          [
            '-H',
            'node1:2,node2:2',
            '--map-by',
            'node',
            '-np',
            '4',
            ...mca({ btl_base_verbose: 1 }),
            ...CONTRACT,
          ],
          { env: { CONTRACT_SCALE: '0.25' } },
        ),
      /^(?=[^]*rank 0 reaches rank 2 on node1 by sm)[^]*rank 0 reaches rank 1 on node2 by tcp: .*192.168.122.2.*not sm: another host/,
    ));

  it('listens only where btl_tcp_if_include says', async () => {
    const params = mca({ btl_tcp_if_include: '10.77.0.0/16', btl_base_verbose: 1 });
    const result = await cluster.mpirun([...twoHosts, ...params, ...scene('transfer')]);
    expectSuccess(result, 'received 1');
    expect(result.stderr).to.contain('it listens on 10.77.1.2;');
  });

  it('names both ends and each address when no address works', async () => {
    const params = mca({
      btl_tcp_if_include: 'virbr0',
      btl_base_connect_timeout: 0.3,
      btl_base_connect_retries: 1,
    });
    expectFailure(
      await cluster.mpirun([...twoHosts, ...params, ...scene('transfer')]),
      /rank 0 on node1 could not connect to rank 1 on node2\n\s*tcp: 192.168.122.2 port \d+: .*, 2 tries/,
    );
  });

  it('turns away callers that are silent or lack the key, and goes on', async () => {
    expectSuccess(
      await cluster.mpirun([...ranks(2), ...mca({ btl: 'tcp' }), ...scene('strangers')]),
      'received 100',
    );
  });

  it('reports a link that loses only large packets, where the broadcast would hang', () =>
    dropping('node2', 'ip saddr 10.77.1.1 meta length gt 1000', async () => {
      const result = await cluster.mpirun([
        ...twoHosts,
        ...mca({ btl_tcp_retry_count: 3 }),
        ...example('broadcast'),
      ]);
      expectFailure(result, /rank 0 on node1 lost rank 1 on node2\n\s*tcp: no answer to \d+ retransmissions/);
    }));

  describe('mpirun --check-links', () => {
    const check = (params = {}) =>
      cluster.mpirun([...mca(params), '--check-links', '-H', 'head,node1,node2,node3']);

    it('prints the transport and latency of every pair', async () => {
      const result = await check();
      expectSuccess(result, '6 of 6 pairs work');
      expect(result.stdout).to.match(/^node2 +tcp [\d.]+ +tcp [\d.]+ +- +tcp [\d.]+$/m);
    });

    it('finds a firewall that lets only one of two hosts connect', () =>
      dropping('head', 'ip saddr 10.77.1.2 tcp flags == syn', async () => {
        const { stdout } = await check({ btl_base_connect_timeout: 1 });
        expect(stdout).to.match(/^broken: head and node2 \(node2: tcp: .*\n5 of 6 pairs work/m);
      }));

    it('names the broken pair, and tests all the others', () =>
      dropping('node3', 'ip saddr 10.77.1.1', async () => {
        const { status, stdout, stderr } = await check({ btl_base_connect_timeout: 1 });
        expect({ status, stderr }).to.eql({ status: 1, stderr: '' });
        expect(stdout).to.match(/^node1 +tcp [\d.]+ +- +tcp [\d.]+ +BROKEN$/m);
        expect(stdout).to.match(/^broken: node1 and node3 \(node1: tcp: .*10.77.1.3 port \d+: no answer/m);
        expect(stdout).to.contain('5 of 6 pairs work');
      }));
  });
});

describe('TypeScript ranks under another launcher', () => {
  needs('mpich');
  it('wire up through the PMI_FD of Hydra', async () => {
    expectSuccess(
      await run(['mpiexec.hydra', '-n', '3', ...example('connectivity')]),
      'on 3 processes PASSED',
    );
  });
});
