import { expect } from 'chai';
import { readFileSync, writeFileSync } from 'node:fs';
import { ranks } from '../support/job.js';
import { MPIRUN, mpirun, run, useScratch } from '../support/run.js';

describe('a program that cannot start', () => {
  const scratch = useScratch();
  before(() => {
    writeFileSync(`${scratch.path}/unmarked`, '#!/bin/sh\n', { mode: 0o644 });
    writeFileSync(`${scratch.path}/orphan`, '#!/no/such/shell\n', { mode: 0o755 });
    writeFileSync(`${scratch.path}/windows`, '#!/bin/sh\r\necho hi\r\n', { mode: 0o755 });
    writeFileSync(`${scratch.path}/foreign`, readFileSync('/bin/true').fill(0xee, 18, 20), { mode: 0o755 });
  });

  for (const [args, status, reason] of [
    [['no-such-program'], 127, /no-such-program was not found in PATH/],
    [['./absent'], 127, /\.\/absent was not found/],
    [['./unmarked'], 126, /unmarked is not executable/],
    [['/etc'], 126, /\/etc is not a file/],
    [['./orphan'], 127, /interpreter or loader/],
    [['./windows'], 126, /Windows line endings/],
    [['./foreign'], 126, /not a program for this machine/],
    [['-wdir', '/no/such/dir', 'true'], 1, /the directory \/no\/such\/dir does not exist/],
  ]) {
    it(`gives ${status} for ${args.join(' ')}`, async () => {
      const result = await mpirun(['-np', '3', ...args], { cwd: scratch.path });
      expect(result.stderr)
        .to.match(/^mpirun: rank 0 on \S+ could not start: /)
        .and.match(reason);
      expect(result.stderr.split('\n').length).to.be.below(6);
      expect(result.status).to.equal(status);
    });
  }

  it('names the limit to raise when descriptors run out', async () => {
    const { status, stderr } = await run(['bash', '-c', 'ulimit -n 100; "$0" -np 60 sleep 600', MPIRUN]);
    expect(stderr).to.match(/too many open files\n.*ulimit -Hn/);
    expect(status).to.equal(1);
  });
});

describe('the exit status', () => {
  for (const [code, status] of [
    [42, 42],
    [300, 44],
    [256, 1],
    [0, 0],
  ]) {
    it(`is ${status} for an abort with code ${code}`, async () => {
      const result = await mpirun([
        '-np',
        '2',
        ...ranks(`init; [ $rank = 1 ] && abort ${code}; exec sleep 600`),
      ]);
      expect(result.stderr).to.match(new RegExp(`rank 1 .* aborted with code ${code}`));
      expect(result.status).to.equal(status);
    });
  }

  it('is still the failure when the other ranks are allowed to go on', async () => {
    const script = '[ $rank = 0 ] && exit 5; sleep 0.3; echo went on';
    const { status, stdout } = await mpirun([
      '-np',
      '2',
      '--mca',
      'orte_abort_on_non_zero_status',
      '0',
      ...ranks(script),
    ]);
    expect({ status, stdout }).to.eql({ status: 5, stdout: 'went on\n' });
  });

  it('is 1 when a rank skips init while its neighbours wait outside any collective, as MPICH 5 does', async () => {
    const { status, stderr } = await mpirun([
      '-np',
      '2',
      ...ranks('[ $rank = 1 ] && exit; init; exec sleep 600'),
    ]);
    expect(stderr).to.match(/^mpirun: rank 1 .* exited without initializing/);
    expect(status).to.equal(1);
  });

  it('is 110 under MPIEXEC_TIMEOUT', async () => {
    expect((await mpirun(['-np', '1', 'sleep', '600'], { env: { MPIEXEC_TIMEOUT: '0.2' } })).status).to.equal(
      110,
    );
  });
});

describe('--max-restarts', () => {
  const scratch = useScratch();

  it('reruns a failed job with its stdin, and tells the ranks which attempt it is', async () => {
    const script = '[ $rank = 1 ] && exit; echo $ORTE_RESTART_COUNT $(cat); [ $ORTE_RESTART_COUNT = 2 ]';
    const { status, stdout, stderr } = await mpirun(['-np', '2', '--max-restarts', '5', ...ranks(script)], {
      input: 'deck',
    });
    expect({ status, stdout }).to.eql({ status: 0, stdout: '0 deck\n1 deck\n2 deck\n' });
    expect(stderr).to.contain('restart 2 of 5');
  });

  it('keeps the attempts apart on the screen, in files and in JSON', async () => {
    const args = [
      '-np',
      '1',
      '--max-restarts',
      '1',
      'sh',
      '-c',
      'printf try$ORTE_RESTART_COUNT; [ $ORTE_RESTART_COUNT = 1 ]',
    ];
    expect((await mpirun(['--output-filename', scratch.path, ...args])).stdout).to.equal('try0\ntry1');
    expect(readFileSync(`${scratch.path}/1/rank.0/stdout`, 'utf8')).to.equal(
      'try0\nmpirun: restart 1 of the job begins here\ntry1',
    );
    const records = (await mpirun(['--json', ...args])).lines.map((line) => JSON.parse(line));
    expect(records.filter(({ text }) => text).map(({ attempt, text }) => [attempt, text])).to.eql([
      [0, 'try0'],
      [1, 'try1'],
    ]);
  });

  it("gives up with the last attempt's status", async () => {
    expect(
      (await mpirun(['-np', '1', '--max-restarts', '2', 'sh', '-c', 'exit 1$ORTE_RESTART_COUNT'])).status,
    ).to.equal(12);
  });

  it('does not rerun what cannot start, or what timed out', async () => {
    for (const args of [['absent-program'], ['--timeout', '0.2', 'sleep', '600']]) {
      expect((await mpirun(['-np', '1', '--max-restarts', '2', ...args])).stderr).not.to.contain('restart');
    }
  });
});
