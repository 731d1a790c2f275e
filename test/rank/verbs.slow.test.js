// The verbs transport on the kernel's real RDMA stack, Soft-RoCE, in an emulated guest.

import { execFileSync } from 'node:child_process';
import { expect } from 'chai';
import { needs } from '../support/needs.js';
import { ROOT, useScratch } from '../support/run.js';
import { useSanitizedCopy } from '../support/sanitizer.js';
import { Guest } from './support/guest.js';
import {
  CONTRACT,
  example,
  expectFailure,
  expectLatencyLine,
  expectSuccess,
  exported,
  keepsTheContract,
  overVerbs,
  ranks,
  scene,
  sweepSizes,
} from './support/jobs.js';

describe('verbs on Soft-RoCE', function () {
  this.timeout(600_000);
  needs('verbs', 'guest');
  const scratch = useScratch();
  let guest;

  before(async () => {
    const source = `${ROOT}/test/rank/support/verbs-faults.c`;
    execFileSync('cc', [
      '-shared',
      '-fPIC',
      source,
      '-o',
      `${scratch.path}/faults.so`,
      '-Wl,--no-as-needed',
      '-libverbs',
      '-lrdmacm',
    ]);
    guest = await Guest.boot();
  });
  after(() => guest?.stop());

  /** `faults` are those of support/verbs-faults.c, and `wrapper` goes before mpirun. */
  function launch(program, { on = ranks(2), faults, wrapper = [], ...params } = {}) {
    const preload = faults ? exported({ LD_PRELOAD: `${scratch.path}/faults.so`, ...faults }) : [];
    const argv = overVerbs(program, { on: [...on, ...preload], ...params });
    return guest.run([...wrapper, ...argv], { env: { CONTRACT_SCALE: '0.02' } });
  }

  async function counter(name) {
    return (await guest.shell(`cat /sys/class/infiniband/rxe[01]/ports/1/hw_counters/${name}`))
      .trim()
      .split('\n')
      .map(Number);
  }

  for (const [method, choice] of [
    ['rdmacm', {}],
    ['oob', { btl_openib_cpc_exclude: 'rdmacm' }],
  ])
    describe(`connected by ${method}`, () => {
      let packetsBefore;
      before(async () => (packetsBefore = await counter('sent_pkts')));
      keepsTheContract(
        () => launch(CONTRACT, { on: ranks(3), btl_base_verbose: 1, ...choice }),
        new RegExp(`rxe1 port 1: GID 1 \\(10.77.1.1, RoCE v2\\)[^]*by openib: ${method} over rxe0 .*, rxe1`),
      );

      it('has both rails carry their share, and never finds a receiver unready', async () => {
        // Each rail's half of the contract's large messages is about 3,000 packets.
        for (const [rail, packets] of (await counter('sent_pkts')).entries())
          expect(packets - packetsBefore[rail]).to.be.above(2000);
        expect(await counter('send_rnr_err')).to.eql([0, 0]);
      });

      it('takes the service level and the traffic class, and passes over a device without shared queues', async () => {
        const result = await launch(example('latency', '1', '20'), {
          faults: { FAULT_SHOW_PATH: 1, FAULT_NO_SRQ: 'rxe0' },
          btl_openib_ib_service_level: 3,
          btl_openib_traffic_class: 106,
          btl_base_verbose: 1,
          ...choice,
        });
        expectLatencyLine(result, 2);
        expect(result.stderr.match(/level \d+, class \d+/g)).to.eql(Array(2).fill('level 3, class 106'));
        expect(result.stderr).to.contain('rxe0 has no shared receive queues');
      });
    });

  it("sends each rank's frames on its own adapter", async () => {
    const before = await counter('rdma_sends');
    expectLatencyLine(await launch(example('latency', '1', '20')), 2);
    for (const [rail, sends] of (await counter('rdma_sends')).entries())
      expect(sends - before[rail]).to.be.at.least(20);
  });

  describe('flaky connections', () => {
    const faults = { FAULT_ADDRESS: 1, FAULT_ROUTE: 2, FAULT_UNREACHABLE: 1, FAULT_CREATE_QP: 1 };

    for (const size of sweepSizes([2, 12], 28))
      it(`pass the latency test on ${size} ranks through transient errors`, async () => {
        const result = await launch(example('latency', '1', '20'), {
          on: ranks(size),
          faults,
          btl_base_verbose: 5,
        });
        expectLatencyLine(result, size);
        const injected = [
          'ADDR_ERROR',
          'ROUTE_ERROR',
          'ibv_create_qp: ENOMEM',
          ...(size > 2 ? ['UNREACHABLE'] : []),
        ];
        for (const error of injected) expect(result.stderr).to.match(new RegExp(`${error}.*; trying again`));
      });

    it('end with the event, the device and both ranks when an error lasts', async () => {
      expectFailure(
        await launch(scene('transfer'), { faults: { FAULT_ROUTE: 999 }, btl_base_connect_retries: 2 }),
        /rank 0 on \S+ could not connect to rank 1 on \S+\n\s*device rxe\d port 1 .*RDMA_CM_EVENT_ROUTE_ERROR.*, 3 tries in/,
      );
    });

    it('say so when the device has no queue pair to give', async () => {
      // Rank 1 gets just what init takes: our domain and librdmacm's, two queues and two regions.
      await guest.shell(
        'cd /sys/fs/cgroup; mount -t cgroup2 none .; cd "$PWD"; echo +rdma >cgroup.subtree_control; mkdir few; echo rxe0 hca_object=6 >few/rdma.max',
      );
      const limited = [
        'sh',
        '-c',
        '[ $PMIX_RANK = 0 ] || echo $$ >/sys/fs/cgroup/few/cgroup.procs; exec "$@"',
        'sh',
      ];
      expectFailure(
        await launch([...limited, ...scene('transfer')], {
          btl_openib_if_include: 'rxe0',
          btl_base_connect_retries: 1,
        }),
        /could not connect to rank 1 .*\n\s*device rxe0 port 1 .*the peer could not set up a queue pair: EAGAIN/,
      );
    });

    it('are not mistaken for a peer that computes past the deadline', async () => {
      const params = {
        btl_base_connect_timeout: 2,
        btl_base_connect_retries: 0,
        btl_openib_if_include: 'rxe1:1',
        btl_base_verbose: 1,
      };
      const result = await launch(scene('busy-peer', '4000'), params);
      expectSuccess(result, 'received 1');
      expect(result.stderr).to.contain('rdmacm over rxe1 port 1 to rxe1 port 1;');
    });
  });

  it('reports a negative ibv_poll_cq on the second rail', async () => {
    expectFailure(
      await launch(scene('transfer'), { faults: { FAULT_POLL: 'rxe1', FAULT_RANK: 1 } }),
      /rank 1 on \S+ lost rank 0 on \S+\n\s*device rxe1: ibv_poll_cq returned -2/,
    );
  });

  it('looks up the index of a P_Key, and says when a port lacks it', async () => {
    const result = await launch(scene('transfer'), {
      faults: { FAULT_PKEY: 1, FAULT_CREATE_QP: 1 },
      btl_openib_pkey: '0x8001',
    });
    expectSuccess(result, 'received 1');
    expect(result.stderr.match(/used P_Key index \d+/g)).to.eql(Array(4).fill('used P_Key index 2'));
    expectFailure(
      await launch(scene('transfer'), { on: ranks(1), btl_openib_pkey: '0x8001' }),
      /rxe0 port 1 is not in partition 0x8001 \(btl_openib_pkey\); its P_Keys are 0xffff/,
    );
  });

  describe('an error storm', () => {
    it('is blamed on the rank that was killed', async () => {
      const result = await launch(scene('die-in-allgatherv', '1000000'), { on: ranks(3) });
      expectFailure(result, /rank 1 .*(SIGKILL|signal 9)/);
      expect(result.stderr).not.to.contain('IBV_WC');
    });

    it('names a remote access error, and not the requests flushed behind it', async () => {
      expectFailure(
        await launch(scene('transfer', '2000000'), { faults: { FAULT_RKEY: 1 } }),
        /rank 1 on \S+ lost rank 0 on \S+\n\s*device rxe\d port 1 .*IBV_WC_REM_ACCESS_ERR \(remote access error\)/,
      );
    });

    it('names a remote operation error', async () => {
      // The receiver has an error of its own at the same moment, and either may be heard first.
      expectFailure(
        await launch(scene('transfer', '100'), {
          faults: { FAULT_SHORT_RECEIVE: 1 },
          btl_base_finalize_timeout: 1,
        }),
        /lost rank \d on \S+\n\s*device rxe0 port 1 .*IBV_WC_(REM_OP|LOC_QP_OP)_ERR/,
      );
    });
  });

  describe('under AddressSanitizer', () => {
    const copy = useSanitizedCopy();

    it('keeps the contract', async () => {
      const on = [
        ...ranks(3),
        ...exported({
          LD_PRELOAD: copy.preload,
          ASAN_OPTIONS: 'detect_leaks=0',
          UBSAN_OPTIONS: 'halt_on_error=1',
        }),
      ];
      const program = CONTRACT.map((word) => word.replace(ROOT, copy.root));
      expectSuccess(await launch(program, { on }), 'passed: ');
    });
  });

  describe('a memlock limit', () => {
    const limitedTo = (limits) => ({
      wrapper: ['prlimit', `--memlock=${limits}`, 'setpriv', '--bounding-set=-ipc_lock'],
    });

    it('is raised, and a message larger than it still arrives', async () => {
      expectSuccess(
        await launch(scene('transfer', '5000000'), limitedTo('65536:4194304')),
        'received 5000000',
      );
    });

    it('is explained when it is too low', async () => {
      expectFailure(
        await launch(scene('transfer'), { on: ranks(1), ...limitedTo('65536:65536') }),
        /rank 0 on \S+.*\n.*could not register .*ENOMEM.*\n\s*the hard memlock limit .* is 64 KiB, and a rank needs/,
      );
    });
  });
});
