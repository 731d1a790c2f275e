// The report names what failed first, whichever report of a failure came first.

import { expect } from 'chai';
import { writeFileSync } from 'node:fs';
import { PMI, ranks } from '../support/job.js';
import { mpirun, useScratch } from '../support/run.js';

describe('the cause of a failure', () => {
  const scratch = useScratch();

  it('is a program that crashed behind a wrapper that runs on', async () => {
    writeFileSync(`${scratch.path}/app`, `${PMI} init; [ $rank = 1 ] && kill -KILL $$; barrier`);
    const { status, stderr } = await mpirun(['-np', '2', 'sh', '-c', 'sleep 600 & bash app; wait'], {
      cwd: scratch.path,
    });
    expect(stderr).to.match(/^mpirun: rank 1 .* lost its MPI program, which ended without calling finalize/m);
    expect(status).to.equal(1);
  });

  it('is not a program that finalized before its wrapper went on', async () => {
    writeFileSync(`${scratch.path}/good`, `${PMI} init; barrier; finalize`);
    const result = await mpirun(['-np', '2', 'sh', '-c', 'bash good; sleep 3'], { cwd: scratch.path });
    expect(result).to.include({ status: 0, stderr: '' });
  });

  /**
   * The shepherd is stopped meanwhile, and then reads rank 0's abort before it reaps rank 1. It must first have let
   * rank 0 out of the barrier.
   */
  const abortFirst = (ending) =>
    ranks(`ulimit -c 0; init; barrier
      touch ${scratch.path}/$ORTE_JOB.$rank; until [ -e ${scratch.path}/$ORTE_JOB.0 ]; do sleep 0.01; done
      if [ $rank = 1 ]; then kill -STOP $PPID; echo $$ >${scratch.path}/$ORTE_JOB; ${ending}; fi
      until grep -qs ') Z' /proc/$(cat ${scratch.path}/$ORTE_JOB 2>/dev/null)/stat; do sleep 0.01; done
      echo cmd=abort exitcode=14 >&3; kill -CONT $PPID; exec sleep 600`);

  for (const [ending, status, verdict] of [
    ['kill -KILL $$', 137, 'was killed by signal 9'],
    ['kill -SEGV $$', 139, 'was killed by signal 11'],
    ['kill -ABRT $$', 134, 'was killed by signal 6'],
    ['exit 3', 3, 'exited with code 3'],
  ]) {
    it(`is the rank that ${verdict}, and not the abort that it caused`, async () => {
      const result = await mpirun(['-np', '2', ...abortFirst(ending)]);
      expect(result.stderr).to.match(
        new RegExp(`^mpirun: rank 1 .* ${verdict}.*\n {2}1 other rank failed too: rank 0`),
      );
      expect(result.status).to.equal(status);
    });
  }

  it('stays an abort if another rank crashes only of our signal', async () => {
    const script = `ulimit -c 0; trap 'kill -SEGV $$' TERM; init; barrier; [ $rank = 0 ] && abort 42; sleep 600 & wait`;
    expect((await mpirun(['-np', '2', ...ranks(script)])).status).to.equal(42);
  });
});
