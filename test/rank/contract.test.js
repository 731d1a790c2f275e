// The contract on the transports that need no device. verbs.slow.test.js runs it on the third.

import { mpirun } from '../support/run.js';
import { CONTRACT, keepsTheContract, mca, ranks } from './support/jobs.js';

const launch = (count, params) => () =>
  mpirun([...ranks(count), ...mca({ btl_base_verbose: 1, ...params }), ...CONTRACT], {
    env: { CONTRACT_SCALE: '0.25' },
  });

describe('the contract', () => {
  describe('over shared memory', () => keepsTheContract(launch(3, {}), /rank 1 on \S+ by sm: the same host/));

  describe('over shared memory without single copy, spinning', () =>
    keepsTheContract(launch(3, { btl_sm_single_copy: 0, mpi_yield_when_idle: 0 }), /by sm/));

  describe('over TCP', () =>
    keepsTheContract(
      launch(5, { btl: '^vader,uct,ofi' }),
      /by tcp: it listens on 127.0.0.1; not sm: left out/,
    ));
});
