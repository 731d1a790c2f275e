// A checkpointing MPI program is hit by twenty faults, one for each attempt, and must still get its sum right.

import { expect } from 'chai';
import { setTimeout as sleep } from 'node:timers/promises';
import { compile, LIBRARIES } from '../interop/libraries.js';
import { createRandom } from '../sim/time.js';
import { signalOn } from '../support/job.js';
import { needs } from '../support/needs.js';
import { ROOT } from '../support/run.js';
import { IMPATIENT, useSite } from './site.js';

const FAULTS = 20;
const RANKS = 3;
const STEPS_IN_AN_ATTEMPT = 15;

/** Each attempt gets further, and then stays until it is hit. The lock is on a file that all hosts share. */
const RANK = `exec 9>lock.$OMPI_COMM_WORLD_RANK; flock -n 9 || echo overlap
  echo up $OMPI_COMM_WORLD_RANK $HOSTNAME $$ $PPID
  ./solver $(((ORTE_RESTART_COUNT + 1) * ${STEPS_IN_AN_ATTEMPT})) || exit
  [ $ORTE_RESTART_COUNT = ${FAULTS} ] || exec sleep 600`;

describe('a checkpointing job', function () {
  this.timeout(300_000);
  needs('openmpi');
  const site = useSite('ssh');

  it(`gets the right answer through ${FAULTS} kills of ranks, daemons and cables`, async () => {
    compile(LIBRARIES.openmpi41, `${ROOT}/examples/checkpoint.c`, `${site.cluster.home}/solver`);
    const random = createRandom(15);
    const options = [
      '--max-restarts',
      `${FAULTS}`,
      '--mca',
      'errmgr_base_back_off',
      '0',
      '--grace',
      '1',
      ...IMPATIENT,
    ];
    const hosts = ['-H', 'node[1-4]:1', '--wait-for-hosts', '1m', '-np', `${RANKS}`];
    const job = site.start([...options, ...hosts, 'bash', '-c', RANK], { timeout: 280_000 });
    const kinds = new Set();
    let cutHost;
    for (let attempt = 1; attempt <= FAULTS; attempt++) {
      await job.printed('^up ', attempt * RANKS);
      if (cutHost) site.heal(cutHost);
      const [, host, pid, shepherd] = random.pick(
        [...job.stdout.matchAll(/^up \d+ (\S+) (\d+) (\d+)$/gm)].slice(-RANKS),
      );
      await sleep(random.below(600));
      const kind = random.pick(['rank', 'rank', 'daemon', 'daemon', 'cable']);
      kinds.add(kind);
      cutHost = kind === 'cable' ? host : undefined;
      if (kind === 'cable') site.cut(host);
      else if (kind === 'daemon') await site.signalDaemon({ host, shepherd });
      else await signalOn(site.cluster, host, 'KILL', pid);
    }
    const { status, stdout, stderr } = await job.done;
    expect(kinds.size).to.equal(3);
    expect(stdout).not.to.contain('overlap');
    expect(stdout.match(/the total is \d+/g).at(-1)).to.equal(
      `the total is ${(FAULTS + 1) * STEPS_IN_AN_ATTEMPT * 500_500}`,
    );
    expect(status, stderr).to.equal(0);
  });
});
