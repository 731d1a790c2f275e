import { expect } from 'chai';
import { createHash, randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { MPIRUN, mpirun, run, start, useScratch } from '../support/run.js';

const shell = (script, options) => run(['bash', '-o', 'pipefail', '-c', script, MPIRUN], options);
const md5 = (bytes) => createHash('md5').update(bytes).digest('hex');

describe('output and stdin', () => {
  const scratch = useScratch();
  const data = randomBytes(3_000_000);
  before(() => writeFileSync(`${scratch.path}/data`, data));

  it('keeps stdout and stderr apart, with a pty for stdout alone', async () => {
    const { stdout, stderr } = await mpirun([
      '-np',
      '1',
      'sh',
      '-c',
      'test -t 1 && echo out; test -t 2 || echo err >&2; echo more >/dev/stdout',
    ]);
    expect({ stdout, stderr }).to.eql({ stdout: 'out\nmore\n', stderr: 'err\n' });
  });

  it('delivers every line of busy writers, whole and in order', async () => {
    const { stdout } = await mpirun([
      '-np',
      '4',
      'sh',
      '-c',
      'seq -f "$PMI_RANK %g abcdefghijklmnopqrstuvwxyz" 50000 | cat',
    ]);
    const next = [1, 1, 1, 1];
    const torn = stdout
      .trimEnd()
      .split('\n')
      .filter((line) => line !== `${line[0]} ${next[line[0]]++} abcdefghijklmnopqrstuvwxyz`);
    expect(torn.slice(0, 3)).to.eql([]);
    expect(next).to.eql([50001, 50001, 50001, 50001]);
  });

  it('keeps a line of a megabyte whole', async () => {
    const { lines } = await mpirun([
      '-np',
      '3',
      'node',
      '-e',
      'console.log(process.env.PMI_RANK.repeat(1e6))',
    ]);
    expect(lines.map(md5)).to.eql(['0', '1', '2'].map((rank) => md5(rank.repeat(1e6))));
  });

  it("keeps Node's colours out of a pipe", async () => {
    expect((await mpirun(['-np', '1', 'node', '-p', '5'], { env: { TERM: 'xterm' } })).stdout).to.equal(
      '5\n',
    );
  });

  it('shows an unfinished line while its rank still runs', async () => {
    const job = start([MPIRUN, '-np', '2', 'sh', '-c', 'printf 10%%; exec sleep 600']);
    await job.printed('10%', 2);
    job.child.kill('SIGTERM');
    expect((await job.done).status).to.equal(143);
  });

  for (const [name, script] of Object.entries({
    'a file': '"$0" -np 2 cat <data | md5sum',
    'a pipe, to a late reader': `cat data | "$0" -np 2 sh -c 'sleep 0.3; cat' | md5sum`,
    'a named pipe': 'mkfifo fifo; cat data >fifo & "$0" -np 2 cat <fifo | md5sum',
    'a file, into a file': '"$0" -np 2 cat <data >copy; md5sum <copy',
  })) {
    it(`passes binary stdin from ${name} through rank 0, byte for byte`, async () => {
      expect((await shell(script, { cwd: scratch.path })).stdout).to.equal(`${md5(data)}  -\n`);
    });
  }

  it('passes stdin from a socket, and to all ranks on request', async () => {
    expect((await mpirun(['-np', '3', '--stdin', 'all', 'md5sum'], { input: data })).lines).to.eql(
      Array(3).fill(`${md5(data)}  -`),
    );
  });

  it('ends when the ranks do, though stdin is endless', async () => {
    expect((await run(['bash', '-c', 'yes | "$0" -np 2 head -1', MPIRUN])).stdout).to.equal('y\n');
  });

  it('stops quietly when the reader goes away', async () => {
    expect(await shell('"$0" -np 2 yes | head -1')).to.include({ status: 141, stdout: 'y\n', stderr: '' });
  });

  it('fails, and says why, when output cannot be written', async () => {
    const { status, stderr } = await shell('"$0" -np 1 echo lost >/dev/full');
    expect(status).to.equal(1);
    expect(stderr).to.match(/cannot write the job's stdout: ENOSPC/);
  });

  it('leaves a shared pipe blocking for the next command', async () => {
    const script = '{ "$0" -np 1 true; head -c 1000000 /dev/zero; } 2>&1 | { sleep 1; wc -c; }';
    expect((await shell(script)).stdout).to.equal('1000000\n');
  });

  it('copes with descriptors that the caller has made non-blocking, or closed', async () => {
    const nonBlocking = `perl -MFcntl -e 'fcntl($_, F_SETFL, O_NONBLOCK) for *STDIN, *STDOUT; exec @ARGV'`;
    const script = `{ sleep 0.3; cat data; } | ${nonBlocking} "$0" -np 1 cat | { sleep 0.6; md5sum; }`;
    expect((await shell(script, { cwd: scratch.path })).stdout).to.equal(`${md5(data)}  -\n`);
    expect((await shell('"$0" -np 1 sh -c "cat; echo ran" <&- 2>&-')).stdout).to.equal('ran\n');
  });

  it('gives each line its own tag when both streams share one pipe', async () => {
    const script =
      'if [ $PMI_RANK = 0 ]; then printf 10%%; touch said; sleep 2; else until [ -e said ]; do sleep 0.05; done; sleep 1; echo oops >&2; fi';
    const { lines } = await shell(`"$0" -np 2 -l sh -c '${script}' 2>&1`, { cwd: scratch.path });
    expect(lines).to.eql(['[0] 10%', '[1] oops']);
  });

  it("keeps every rank's own text between rules of dashes", async () => {
    const rule = '-'.repeat(74);
    const script = `printf '%s\\n' ${rule} 'all is well' ${rule} >&2`;
    const { stderr } = await mpirun(['-np', '4', 'bash', '-c', script.replace('printf', 'printf --')]);
    expect(stderr.match(/all is well/g)).to.have.length(4);
  });

  it('names the rank that keeps --stdin all from the others', async () => {
    const script = `cat data | "$0" -np 3 --stdin all --timeout 3 sh -c '[ $PMI_RANK = 1 ] && exec sleep 600; cat >/dev/null'`;
    const { stderr } = await shell(script, { cwd: scratch.path });
    expect(stderr).to.match(/stdin is held up: rank 1 on \S+ does not read it/);
  });

  it("leaves the flags of the caller's descriptors alone", async () => {
    const flags = 'grep -h flags /proc/$shell/fdinfo/[012]';
    const { stdout } = await shell(
      `echo | (export shell=$BASHPID; ${flags}; "$0" -np 1 sh -c 'echo; cat; sleep 0.1; ${flags}'; true) 2>&1 | cat`,
    );
    const seen = stdout.match(/flags.*/g);
    expect(seen).to.have.length(6);
    expect(seen.slice(3)).to.eql(seen.slice(0, 3));
  });
});
