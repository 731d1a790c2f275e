// What needs no second host: durations, the watchdog's idea of progress, and the options of recovery.

import { expect } from 'chai';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from '../rmaps/plan.js';
import { MPIRUN, mpirun, shell, start, useScratch } from '../support/run.js';

describe('the options of recovery', () => {
  for (const [text, seconds] of Object.entries({
    90: 90,
    '90s': 90,
    '10m': 600,
    '2h': 7200,
    '1h30m': 5400,
    '.5': 0.5,
    '250ms': 0.25,
    '1d': 86_400,
  }))
    it(`read ${text} as ${seconds} s in every duration`, () => {
      const { request } = parse(
        ['timeout', 'stall-timeout', 'grace', 'wait-for-hosts'].map((name) => `--${name} ${text} `).join('') +
          'p',
      );
      const { timeoutSeconds, stallSeconds, graceSeconds, params } = request;
      expect([timeoutSeconds, stallSeconds, graceSeconds, params.plm_wait_for_hosts]).to.eql(
        Array(4).fill(seconds),
      );
    });

  for (const [line, message] of [
    ...['10x', 'm', '1h30', '1.2.3', '-5s', '5sec'].map((text) => [
      `--stall-timeout ${text} p`,
      'or a time like 90s, 10m or 2h',
    ]),
    ['--min-np 2 p', 'needs --max-restarts'],
    ['--max-restarts 1 --min-np 5 -np 4 p', '--min-np must be a whole number from 1 to 4'],
    ['--max-restarts 1 --min-np 1 -np 1 p : -np 1 q', 'cannot tell which part'],
    ['--with-ft cr p', '--with-ft takes ulfm or no'],
    ['--detach p', 'it needs --dvm'],
    ['--dvm --detach --stdin 1 p', '--stdin needs mpirun to stay'],
  ])
    it(`refuse ${line}`, () => expect(() => parse(line)).to.throw(message));
});

describe('--stall-timeout', () => {
  const scratch = useScratch();
  const watched = (script) => ['-np', '2', '--stall-timeout', '2', 'bash', '-c', script];
  /** Only rank 1 shows progress, for twice as long as the limit. */
  const byOneRank = (progress) =>
    watched(`for step in {1..40}; do sleep 0.1; [ $PMI_RANK = 0 ] || ${progress}; done`);

  it('ends a silent job with status 110, and takes output or a heartbeat for progress', async () => {
    const results = await Promise.all([
      mpirun(watched('exec sleep 600')),
      mpirun(byOneRank('echo step')),
      mpirun(byOneRank('touch -c "$ORTE_HEARTBEAT_FILE"')),
      mpirun(['-x', 'ORTE_HEARTBEAT_FILE=own', ...byOneRank('touch own')], { cwd: scratch.path }),
    ]);
    expect(results.map(({ status }) => status)).to.eql([110, 0, 0, 0]);
    expect(results[0].stderr).to.match(/^mpirun: the job stalled/);
  });

  it('does not count time under Ctrl-Z, or behind a blocked reader', async () => {
    const blocked = shell('set -o pipefail; "$0" -np 1 --stall-timeout 2 seq 3000000 | { sleep 4; wc -l; }');
    const suspended = start([
      MPIRUN,
      ...watched(`until [ -e ${scratch.path}/go ]; do echo step; sleep 0.1; done`),
    ]);
    await suspended.printed('step');
    suspended.child.kill('SIGTSTP');
    await sleep(4000);
    await shell(`touch ${scratch.path}/go`);
    suspended.child.kill('SIGCONT');
    expect((await suspended.done).status).to.equal(0);
    expect(await blocked).to.include({ status: 0, stdout: '3000000\n' });
  });
});
