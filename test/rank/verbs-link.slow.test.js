// Verbs between two emulated guests, and what happens when the link between them is bad.

import { expect } from 'chai';
import { needs } from '../support/needs.js';
import { useScratch } from '../support/run.js';
import { Guest } from './support/guest.js';
import { example, expectFailure, expectSuccess, overVerbs, scene } from './support/jobs.js';
import { Cable, joinGuests } from './support/two-guests.js';

describe('verbs across two guests', function () {
  this.timeout(600_000);
  needs('verbs', 'guest');
  const scratch = useScratch();
  const on = ['-H', 'guest1,guest2', '-np', '2'];
  const guests = [];
  let [guest, cables] = [undefined, []];
  const launch = (program, options) => guest.run(overVerbs(program, options));

  before(async () => {
    cables = [0, 1].map((index) => new Cable(scratch.path, index));
    for (const number of [1, 2]) {
      const qemu = cables.map((cable) => cable.cardFor(number)).join(' ');
      guests.push(await Guest.boot({ qemu, cpus: 1, memory: 1024 }));
    }
    [guest] = guests;
    await joinGuests(guests, scratch.path);
  });

  after(async () => {
    await Promise.all(guests.map((one) => one.stop()));
    for (const { server } of cables) server.close();
  });

  afterEach(() => {
    cables[1].longestFrame = Infinity;
    return guest.shell('ip neigh flush dev eth1 nud all');
  });

  it('is chosen by default, on the one fabric that they share', async () => {
    const result = await launch(scene('transfer', '3000000'), { on, btl: '', btl_base_verbose: 1 });
    expectSuccess(result, 'received 3000000');
    expect(result.stderr).to.contain(
      'rank 1 on guest2 by openib: rdmacm over rxe2 port 1 to rxe2 port 1; not sm',
    );
  });

  it('reports the broadcast that would hang on a link that loses large packets', async () => {
    cables[1].longestFrame = 800;
    expectFailure(
      await launch(example('broadcast'), {
        on,
        btl_openib_cpc_include: 'oob',
        btl_tcp_if_include: 'eth0',
        btl_openib_ib_timeout: 16,
      }),
      /rank 0 on guest1 lost rank 1 on guest2\n\s*device rxe2 port 1 .*IBV_WC_RETRY_EXC_ERR \(transport retry counter exceeded\)/,
    );
  });

  it('gives up by itself on a device that retries for ever', async () => {
    cables[1].longestFrame = 800;
    const params = { btl_openib_ib_retry_count: 7, btl_openib_ib_timeout: 12, btl_base_connect_timeout: 3 };
    expectFailure(
      await launch(scene('transfer', '100000'), { on, ...params }),
      /rank 1 on guest2 lost rank 0 on guest1\n.*no completion in 4 s/,
    );
  });

  it('gives up on ARP when told to, and --check-links names the pair', async () => {
    cables[1].longestFrame = 0;
    const params = {
      on: ['--check-links', '-H', 'guest1,guest2'],
      btl_openib_connect_rdmacm_resolve_timeout: 300,
      btl_base_connect_timeout: 1,
    };
    const { status, stdout } = await launch([], params);
    expect(status).to.equal(1);
    expect(stdout).to.match(
      /broken: guest1 and guest2 \(guest1: device rxe2 .*RDMA_CM_EVENT_ADDR_ERROR \(ETIMEDOUT\), 2 tries/,
    );
  });

  it('does not wait minutes for a host that its requests never reach', async () => {
    await guest.shell('ip neigh replace 10.89.0.2 lladdr 02:00:00:00:00:99 dev eth1 nud permanent');
    expectFailure(
      await launch(scene('transfer'), { on, btl_base_connect_timeout: 1, btl_base_connect_retries: 1 }),
      /rank 0 on guest1 could not connect to rank 1 on guest2\n.*no answer from the peer's host in 1 s, 2 tries/,
    );
  });

  it('finalizes although no disconnect is ever answered', async () => {
    // The connection manager would wait for 103 s.
    const result = await launch(scene('break-link', 'sleep 1; tc qdisc add dev eth1 root netem loss 100%'), {
      on: [...on, '--timeout', '90'],
    });
    expectSuccess(result, 'received 1');
  });
});
