// TypeScript ranks on one host, as a user runs them.

import { hostname } from 'node:os';
import { expect } from 'chai';
import { mpirun, run } from '../support/run.js';
import { example, expectFailure, expectSuccess, mca, ranks, scene } from './support/jobs.js';

describe('TypeScript ranks', () => {
  it('know who and where they are, even behind a wrapper that closes descriptors', async () => {
    const { lines } = await mpirun([...ranks(2), 'sh', '-c', 'exec "$@" 3>&-', 'sh', ...scene('identity')]);
    expect(lines.map((line) => line.split('.')[0])).to.eql(
      [0, 1].map((rank) => `${rank} 2 ${rank} ${hostname().split('.')[0]}`),
    );
  });

  for (const [name, count, text] of [
    ['connectivity', 4, 'Connectivity test on 4 processes PASSED.'],
    ['broadcast', 11, 'Broadcast of 8256 bytes on 11 processes PASSED.'],
    ['allgatherv', 4, 'Allgatherv of 27120000 bytes on 4 processes PASSED.'],
  ])
    it(`pass the ${name} example`, async () =>
      expectSuccess(await mpirun([...ranks(count), ...example(name)]), text));

  it('are a world of one without mpirun', async () => {
    expectSuccess(await run(example('connectivity')), 'on 1 processes PASSED');
  });

  it("refuse to be many worlds of one under a launcher that they can't talk to", async () => {
    const { status, stderr } = await run(example('connectivity'), { env: { OMPI_COMM_WORLD_SIZE: '4' } });
    expect(status).to.equal(1);
    expect(stderr).to.contain('offers no PMI-1');
  });

  it('have mpirun report an abort with its code and message', async () => {
    const result = await mpirun([...ranks(3), ...scene('abort')]);
    expectFailure(result, /rank 1 .*aborted with code 7\n\s*the input is bad\n\s*see line 3/);
    expect(result.status).to.equal(7);
  });

  for (const btl of ['sm', 'tcp'])
    it(`leave the blame with a killed rank, over ${btl}`, async () => {
      const result = await mpirun([...ranks(4), ...mca({ btl }), ...scene('die-in-allgatherv', '3000000')]);
      expectFailure(result, /rank 1 .*(SIGKILL|signal 9)/);
      expect(result.stderr).not.to.contain('aborted');
    });

  it('say what they wait for, blocked or awaiting', async () => {
    const { stderr } = await mpirun([...ranks(3), '--timeout', '6', ...scene('deadlock')]);
    for (const note of ['recv from rank 1, tag 7', 'send to rank 2, tag 8', 'barrier (recv from rank 0)'])
      expect(stderr).to.contain(note);
  });

  it('do not hang in finalize on a receive that nobody answers', async () => {
    const result = await mpirun([...ranks(2), ...scene('pending-at-finalize')]);
    expectSuccess(result, 'recv from rank 1, tag 5: still pending when every rank had finalized');
  });

  it('end the job rather than send an array that has been transferred away', async () => {
    expectFailure(
      await mpirun([...ranks(2), ...scene('transferred-array')]),
      /send to rank 1, tag 0: its array was transferred/,
    );
  });

  it('share memory that has no file', async () => {
    const { lines } = await mpirun([...ranks(2), ...scene('shared-memory')]);
    expect(lines).to.eql(['/memfd:orte-ts (deleted)', '/memfd:orte-ts (deleted)']);
  });

  it('wait for a peer that computes for longer than any connection deadline', async () => {
    const params = mca({ btl: 'tcp', btl_base_connect_timeout: 0.2, btl_base_connect_retries: 0 });
    expectSuccess(await mpirun([...ranks(2), ...params, ...scene('busy-peer', '1000')]), 'received 1');
  });

  for (const [params, message] of [
    [
      { btl: 'openib,sm,tcp', btl_openib_if_include: 'absent0' },
      /asks for openib, but this host has no RDMA device|leaves no port/,
    ],
    [{ btl: 'ofi,self' }, /have no "ofi", only openib, sm, tcp and self/],
    [{ btl: 'self' }, /has no transport to rank \d on \S+\n\s*sm: left out by btl=self/],
    [
      { btl: 'tcp', btl_tcp_if_include: 'absent0' },
      /btl_tcp_if_include=absent0 leaves no interface; this host has: lo 127/,
    ],
  ])
    it(`never fall back from ${mca(params).join(' ')}`, async () => {
      expectFailure(await mpirun([...ranks(2), ...mca(params), ...example('connectivity')]), message);
    });
});
