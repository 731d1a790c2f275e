// A reader that pauses or never comes back, while the user wants the job over.

import { expect } from 'chai';
import { statSync } from 'node:fs';
import { shell, useScratch } from '../support/run.js';

/** What `seq 100000` prints: more than a pipe holds, and less than mpirun does. */
const BYTES = 588_895;
const WRITER = `sh -c 'seq 100000; touch written; exec sleep 600'`;

describe('a slow reader', () => {
  const scratch = useScratch();
  const inScratch = (script) => shell(`rm -f written over; ${script}`, { cwd: scratch.path });
  const awaiting = (name) => `until [ -e ${name} ]; do sleep 0.05; done`;
  /** Runs mpirun, sends it SIGTERM once its rank has written, and then prints its status on descriptor 3. */
  const terminated = (options) =>
    `{ "$0" -np 1 ${options} ${WRITER} & ${awaiting('written')}; kill $!; wait $!; echo status $? >&3; touch over; }`;

  it('has the whole grace period after SIGTERM, and then gets the report too', async () => {
    const { stdout } = await inScratch(
      `exec 3>&1; ${terminated('--grace 60')} 2>&1 | { ${awaiting('written')}; sleep 3; cat; }`,
    );
    expect(stdout.match(/^\d+$/gm)).to.have.length(100000);
    expect(stdout).to.contain('mpirun: interrupted by SIGTERM').and.not.contain('dropped');
  });

  it('is given up on after that; the report counts the loss, and log files have every byte', async () => {
    const job = terminated('--grace 0.5 --output-filename logs');
    const { stdout, stderr } = await inScratch(`exec 3>&2; ${job} | { ${awaiting('over')}; wc -c; }`);
    expect(stderr).to.contain(
      `dropped ${BYTES - Number(stdout)} bytes of stdout that its reader did not take\nstatus 143`,
    );
    expect(statSync(`${scratch.path}/logs/1/rank.0/stdout`).size).to.equal(BYTES);
  });

  it('does not outlast --timeout, even when the ranks have ended in time', async () => {
    const script = `{ "$0" -np 1 --timeout 2 --grace 0 seq 30000; echo status $? >&2; touch over; } | ${awaiting('over')}`;
    expect((await inScratch(script)).stderr).to.match(/dropped \d+ bytes of stdout.*\nstatus 110/);
  });

  it('costs a trace its lines, which are counted, and not our memory', async () => {
    const chatter = `for i in $(seq 25000); do echo cmd=${'x'.repeat(60)} >&3; read -r _ <&3; done; touch over`;
    const script = `"$0" -np 1 --mca pmix_base_verbose 10 bash -c '${chatter}' 2>&1 | { ${awaiting('over')}; tail -n 1; }`;
    expect((await inScratch(script)).stdout).to.match(/^mpirun: \d+ lines of the trace were dropped/);
  });
});
