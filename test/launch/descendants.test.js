// What ranks start and leave behind them: filters, compressors, monitors and agents.

import { expect } from 'chai';
import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { ranks } from '../support/job.js';
import { eventually, MPIRUN, mpirun, shell, start, useScratch } from '../support/run.js';

const SPIN_FOR = (seconds) => `end=$((SECONDS + ${seconds})); while ((SECONDS < end)); do :; done`;

describe("a rank's descendants", () => {
  const scratch = useScratch();
  const alone = (options, script) =>
    mpirun(['-np', '1', ...options, ...ranks(script)], { cwd: scratch.path });

  it('lose none of their grace while the reader pauses', async () => {
    const script = `"$0" -np 1 --grace 1 bash -c 'exec > >(sort -n); seq 1000000' | { sleep 5; wc -l; }; echo \${PIPESTATUS[0]}`;
    expect((await shell(script)).stdout).to.equal('1000000\n0\n');
  });

  it('are waited for while they compute, with a notice', async () => {
    const { status, stderr } = await alone(['--grace', '0.5'], `{ ${SPIN_FOR(4)}; touch computed; } &`);
    expect(stderr).to.match(
      /^mpirun: the ranks have ended; waiting up to 600 s .* bash \(pid \d+\) on \S+\n$/,
    );
    expect([status, existsSync(`${scratch.path}/computed`)]).to.eql([0, true]);
  });

  it('are waited for while they move data slowly', async () => {
    const copy = 'for i in $(seq 40); do head -c 50000 /dev/zero; sleep 0.05; done >copy &';
    expect((await alone(['--grace', '0.5'], copy)).status).to.equal(0);
    expect(statSync(`${scratch.path}/copy`).size).to.equal(2_000_000);
  });

  it('fail the job, by name, if they are still at work when --linger ends', async () => {
    const { status, stderr } = await alone(
      ['--grace', '0', '--linger', '1.5'],
      'md5sum /dev/zero & sleep 600 &',
    );
    expect(stderr).to.match(
      /was cut short\n {2}killed 2 processes .* 1.5 s.*\n {2}md5sum \(pid \d+\) on \S+, still at work\n {2}sleep /,
    );
    expect(status).to.equal(1);
  });

  it('get only the grace period if they mostly sleep', async () => {
    const { status, stderr } = await alone(
      ['--grace', '2'],
      'while sleep 0.5; do date >>monitor.log; done &',
    );
    expect(stderr).to.match(/^mpirun: killed \d process.* for more than 2 s/m);
    expect(status).to.equal(0);
  });

  it('live under --keep-descendants, though they print', async () => {
    const script = '{ until [ -e go ]; do sleep 0.05; done; seq 100000 && seq 100000 >&2 && touch lived; } &';
    expect((await alone(['--keep-descendants'], script)).status).to.equal(0);
    writeFileSync(`${scratch.path}/go`, '');
    await eventually(() => existsSync(`${scratch.path}/lived`), 'the descendant');
  });

  it("pass on all of a failed rank's output, however slow a filter they are", async () => {
    const script =
      'exec 2> >(while read -r line; do sleep 0.005; echo "line $line"; done >&2); seq 100 >&2; exit 3';
    const { status, stderr } = await alone([], script);
    expect([status, stderr.match(/^line \d+$/gm).length]).to.eql([3, 100]);
  });

  it('pass on the last words of a rank that is stopped', async () => {
    const script = `exec 2> >(sed s/^/filtered:/ >&2); trap 'sleep 0.2; echo saved >&2; exit' TERM; sleep 600 & echo up; wait`;
    const job = start([MPIRUN, '-np', '1', ...ranks(script)]);
    await job.printed('^up');
    job.child.kill('SIGTERM');
    expect((await job.done).stderr).to.match(
      /^filtered:saved\nmpirun: interrupted by SIGTERM\n {2}1 rank was stopped/m,
    );
  });

  it('get SIGUSR1 in place of a wrapper that would die of it', async () => {
    writeFileSync(
      `${scratch.path}/app`,
      `trap 'echo $PMI_RANK >>warned; exit' USR1; echo up; while :; do sleep 0.05; done`,
    );
    const job = start([MPIRUN, '-np', '2', 'sh', '-c', 'bash app; echo after'], { cwd: scratch.path });
    await job.printed('^up', 2);
    job.child.kill('SIGUSR1');
    expect(await job.done).to.deep.include({ status: 0, lines: ['after', 'after', 'up', 'up'] });
    expect(readFileSync(`${scratch.path}/warned`, 'utf8').split('\n').sort()).to.eql(['', '0', '1']);
  });
});
