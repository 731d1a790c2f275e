// What a job says about itself when it ends.

import { expect } from 'chai';
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { findCoreDump } from '../../src/odls/core-dumps.ts';
import { ranks } from '../support/job.js';
import { MPIRUN, mpirun, run, start, useScratch } from '../support/run.js';
import { buildHog, WRAPPER } from './programs.js';

describe("a job's end", () => {
  const scratch = useScratch();
  let hog, wrapper, cwd;
  const readJson = (name) => JSON.parse(readFileSync(`${cwd}/${name}`, 'utf8'));
  before(() => {
    hog = buildHog(scratch.path);
    wrapper = `${scratch.path}/wrapper`;
    writeFileSync(wrapper, WRAPPER, { mode: 0o755 });
  });
  beforeEach(() => (cwd = mkdtempSync(`${scratch.path}/`)));

  it('gives times, CPU and memory with --stats, and the same in the report file, behind a wrapper', async () => {
    const { status, stderr } = await mpirun(
      ['--stats', '--report-file', 'r.json', '-np', '3', wrapper, hog, '300'],
      { cwd },
    );
    expect(stderr).to.match(
      /^mpirun: launch [\d.]+ s, run [\d.]+ s, teardown [\d.]+ s\n +CPU time: .*\(rank 1 on .*\n +peak memory: median .*, most 10\d MiB \(rank 1 on/,
    );
    const report = readJson('r.json');
    expect(report).to.include({ version: 1, status, cause: null });
    expect(report.ranks.map(({ rank, host, exit }) => [rank, host, exit])).to.eql(
      [0, 1, 2].map((rank) => [rank, hostname(), 0]),
    );
    expect(report.ranks.map(({ cpuSeconds, maxRssBytes }) => [cpuSeconds >= 0.29, maxRssBytes > 1e8])).to.eql(
      [
        [false, false],
        [true, true],
        [false, false],
      ],
    );
  });

  it('counts a program that outlived the wrapper that we stopped', async () => {
    const job = start([MPIRUN, '--report-file', 'r.json', '-np', '2', wrapper, hog], { cwd });
    await job.printed('ready', 2);
    job.child.kill('SIGTERM');
    await job.done;
    const {
      status,
      cause,
      ranks: [, second],
    } = readJson('r.json');
    expect([status, cause.kind, second.exit, second.signal]).to.eql([143, 'interrupted', 143, 15]);
    expect(second.maxRssBytes).to.be.above(1e8);
  });

  it('writes the cause and the attempts into the output directory, and as the last JSON record', async () => {
    const options = ['--json', '--output-filename', 'out', '--max-restarts', '1', '-np', '2'];
    const { stdout } = await mpirun(
      [...options, ...ranks('echo hello; [ $rank = 1 ] && exit 3; exec sleep 600')],
      { cwd },
    );
    const report = readJson('out/report.json');
    expect(JSON.parse(stdout.trim().split('\n').at(-1))).to.eql(report);
    expect(report.cause).to.include({ kind: 'exit', rank: 1, host: hostname() });
    expect(report.attempts.map(({ attempt, size, cause }) => [attempt, size, cause.rank])).to.eql([
      [0, 2, 1],
      [1, 2, 1],
    ]);
    expect([report.status, ...report.ranks.map(({ exit }) => exit)]).to.eql([3, 143, 3]);
  });

  it('reports a job that never started, and refuses a report file that cannot be written', async () => {
    await mpirun(['--report-file', 'r.json', '-H', 'localhost:1', '-np', '2', 'true'], { cwd });
    expect(readJson('r.json')).to.deep.include({ status: 1, ranks: [], attempts: [] });
    const { status, stderr } = await mpirun(['--report-file', 'no/r.json', 'touch', 'ran'], { cwd });
    expect([status, stderr]).to.eql([
      1,
      `mpirun: cannot write output to ${cwd}/no/r.json: no such file or directory\n`,
    ]);
  });

  it("repeats the first failing rank's last lines only if other output has buried them", async () => {
    const script = (
      noise,
    ) => `if [ $rank = 1 ]; then until [ -e ready ]; do sleep 0.01; done; echo "no such mesh" >&2; exit 2; fi
      trap 'sleep 0.2; seq ${noise} >&2; exit' TERM; touch ready; sleep 600 & wait`;
    const buried = await mpirun(['-np', '2', ...ranks(script(50))], { cwd });
    expect(buried.stderr).to.match(/the last lines that rank 1 wrote to stderr:\n +\| no such mesh\n$/);
    const plain = await mpirun(['-np', '2', ...ranks(script(1))], { cwd: scratch.path });
    expect(plain.stderr.match(/no such mesh/g)).to.have.length(1);
  });

  it('names the handler of a core that the kernel pipes away', async () => {
    const found = await findCoreDump({ pid: 77, cwd }, '|/usr/lib/systemd/systemd-coredump %P %u');
    expect(found.place).to.equal('into systemd-coredump; `coredumpctl debug 77` opens it');
  });

  it('is shown by ps with its program, and with no value of -x', async () => {
    const job = start([MPIRUN, '-x', 'TOKEN=secret', '-np', '1', hog]);
    await job.printed('ready');
    const { stdout } = await run(['ps', '-o', 'comm=,args=', '-p', `${job.child.pid}`]);
    job.child.kill('SIGTERM');
    await job.done;
    expect(stdout.trim().split(/ +/)).to.eql(['mpirun', 'mpirun', '-np', '1', hog]);
  });

  it('wraps chosen ranks in a tool', async () => {
    const { lines } = await mpirun([
      '--wrap',
      '0,2',
      'env TOOL=file.%r',
      '-np',
      '3',
      ...ranks('echo $rank ${TOOL-none}'),
    ]);
    expect(lines).to.eql(['0 file.0', '1 none', '2 file.2']);
  });
});
