// Options, placement and output through bin/mpirun, on this host.

import { expect } from 'chai';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { parseRanges, valuesOf } from '../../src/core/ranges.ts';
import { MPIRUN, mpirun, run, start, useScratch } from '../support/run.js';

const RANK = '$OMPI_COMM_WORLD_RANK';
const SHOW_CPUS = ['sh', '-c', `echo ${RANK} $(sed -n 's/^Cpus_allowed_list://p' /proc/self/status)`];
const ALLOWED = valuesOf(
  parseRanges(/Cpus_allowed_list:(.*)/.exec(readFileSync('/proc/self/status', 'utf8'))[1]),
);

describe('mpirun', () => {
  const scratch = useScratch();
  const inScratch = (line, argv = [], options = {}) =>
    mpirun([...line.split(' '), ...argv], { cwd: scratch.path, ...options });
  const write = (name, text, mode) => writeFileSync(`${scratch.path}/${name}`, text, { mode });
  const read = (name) => readFileSync(`${scratch.path}/${name}`, 'utf8');

  it('prints its version and help', async () => {
    expect((await inScratch('--version')).stdout).to.match(/^mpirun \(.*OpenRTE.*\) \d+\.\d+/);
    expect((await inScratch('--help')).stdout).to.include('--hostfile');
  });

  it('refuses a bad option or hostfile in one line', async () => {
    write('bad', 'localhost\nlocalhost slots=two\n');
    for (const [line, message] of [
      ['--oversubscibe true', 'unknown option --oversubscibe; did you mean --oversubscribe?'],
      [
        '--hostfile bad true',
        'hostfile bad, line 2: slots must be a whole number from 0 to 65535, not "two"',
      ],
    ])
      expect(await inScratch(line)).to.include({ status: 1, stdout: '', stderr: `mpirun: ${message}\n` });
    expect((await inScratch('-H localhost:1 -np 2 true')).stderr).to.match(
      /^mpirun: not enough slots for 2 ranks: .*--oversubscribe.*\n$/,
    );
  });

  it('warns of what it cannot do, unless it is quiet', async () => {
    expect((await inScratch('-np 1 -x ORTE_UNSET true')).stderr).to.include('ORTE_UNSET is not set');
    expect(await inScratch('-q -np 1 -x ORTE_UNSET true')).to.include({ status: 0, stderr: '' });
  });

  it('shows a map with --dry-run --topology, and contacts no host', async () => {
    const args = [
      '--dry-run',
      '--json',
      '--topology',
      'package:2 core:2 pu:2',
      '--mca',
      'plm_rsh_agent',
      'false',
    ];
    const { stdout } = await mpirun([
      ...args,
      '-H',
      'a:2,b',
      '--bind-to',
      'core',
      '-n',
      '1',
      'p',
      ':',
      '-n',
      '2',
      'q',
    ]);
    expect(JSON.parse(stdout).ranks).to.deep.equal([
      { rank: 0, host: 'a', app: 0, cpus: [0, 1], gpus: [], nic: null },
      { rank: 1, host: 'a', app: 1, cpus: [4, 5], gpus: [], nic: null },
      { rank: 2, host: 'b', app: 1, cpus: [0, 1], gpus: [], nic: null },
    ]);
  });

  it('binds ranks to the CPUs that the dry run shows', async () => {
    write('ranks', 'rank 0=localhost slot=0\nrank 1=localhost slot=*\n');
    const lines = [
      '-np 2',
      '-np 2 --bind-to core:overload-allowed',
      '-np 2 --bind-to none',
      '-np 2 --cpu-set 0',
      '-rf ranks',
    ];
    for (const line of lines) {
      const { ranks } = JSON.parse((await inScratch(`--dry-run --json ${line} true`)).stdout);
      const seen = (await inScratch(line, SHOW_CPUS)).lines.map((own) =>
        valuesOf(parseRanges(own.split(' ')[1])),
      );
      expect(seen, line).to.deep.equal(ranks.map(({ cpus }) => cpus ?? ALLOWED));
    }
  });

  it('counts and binds within the CPUs that it is allowed', async () => {
    const cpu = String(ALLOWED.at(-1));
    const { stdout, stderr } = await run([
      'taskset',
      '-c',
      cpu,
      MPIRUN,
      '--bind-to',
      'core',
      '--report-bindings',
      ...SHOW_CPUS,
    ]);
    expect(stdout).to.equal(`0 ${cpu}\n`);
    expect(stderr).to.match(/^\[\S+\] MCW rank 0 bound to socket 0\[core 0\[hwt 0\]\]: \[B\]\n$/);
  });

  it('runs the lines of an appfile, each with its own directory, path and variables', async () => {
    mkdirSync(`${scratch.path}/bin`);
    write('bin/show', `#!/bin/sh\necho ${RANK} "$1" "$A" "\${PWD##*/}"\n`, 0o755);
    write(
      'apps',
      '# two parts\n\n-n 1 -wdir bin -env A 1 ./show "a b"\r\n-n 1 -wdir /usr --path bin -x A=2 show $c\n',
    );
    expect((await inScratch('--app apps')).lines).to.deep.equal(['0 a b 1 bin', '1 $c 2 usr']);
  });

  it('sends stdin to the rank that --stdin names', async () => {
    const linesWith = async (target) =>
      (await inScratch(`-l -np 2 --stdin ${target} cat`, [], { input: 'in\n' })).lines;
    expect([await linesWith('1'), await linesWith('all'), await linesWith('none')]).to.deep.equal([
      ['[1] in'],
      ['[0] in', '[1] in'],
      [],
    ]);
  });

  it('shows an unfinished line, and tags it once', async () => {
    const script = 'printf 10%%; until [ -e go ]; do sleep 0.02; done; echo " done"; echo oops >&2';
    const job = start([MPIRUN, '--tag-output', '-np', '1', 'sh', '-c', script], { cwd: scratch.path });
    await job.printed('10%');
    write('go', '');
    expect(await job.done).to.include({ stdout: '[1,0]<stdout>:10% done\n', stderr: '[1,0]<stderr>:oops\n' });
  });

  it('tags every line of busy writers with its own rank', async () => {
    const { lines } = await inScratch('--tag-output -np 4 sh -c', [`seq -f "${RANK} %.0f" 20000`]);
    expect(new Set(lines).size).to.equal(80_000);
    expect(lines.filter((line) => !/^\[1,(\d)\]<stdout>:\1 \d+$/.test(line))).to.deep.equal([]);
  });

  it('filters, merges and prints JSON', async () => {
    const both = ['sh', '-c', `echo out ${RANK}; echo err ${RANK} >&2`];
    const merged = await inScratch('-np 3 --output-ranks 1 --merge-stderr-to-stdout', both);
    expect(merged).to.deep.include({ lines: ['err 1', 'out 1'], stderr: '' });
    const records = (await inScratch('-np 1 --json', both)).lines.map((line) => JSON.parse(line));
    const outcome = records.filter(({ text }) => text === undefined);
    expect(outcome.map(({ status }) => status)).to.eql([0]);
    expect(
      records.filter(({ text }) => text).map(({ rank, stream, text }) => [rank, stream, text]),
    ).to.deep.equal([
      [0, 'stderr', 'err 0'],
      [0, 'stdout', 'out 0'],
    ]);
  });

  it('gives stdout a pipe with --no-pty', async () => {
    const statusWith = async (line) => (await inScratch(`${line} sh -c`, ['test -t 1; echo $?'])).stdout;
    expect([await statusWith('-np 1'), await statusWith('-np 1 --no-pty')]).to.deep.equal(['0\n', '1\n']);
  });

  it('files the output of each rank, and replaces that of an earlier job', async () => {
    expect((await inScratch('-np 11 --output-filename out sh -c', [`echo ${RANK}`])).lines).to.have.length(
      11,
    );
    expect(readdirSync(`${scratch.path}/out/1`)).to.have.length(11);
    expect([read('out/1/rank.07/stdout'), read('out/1/rank.07/stderr')]).to.deep.equal(['7\n', '']);
    await inScratch('-np 11 --output-filename out true');
    expect(read('out/1/rank.07/stdout')).to.equal('');
  });

  it('fails if output cannot be filed', async () => {
    for (const option of ['--output-filename /dev/null/out', '-outfile-pattern /dev/full']) {
      const { status, stderr } = await inScratch(`-np 1 ${option} echo lost`);
      expect(status).to.not.equal(0);
      expect(stderr)
        .to.match(/^mpirun: .*cannot write output to \/dev\//)
        .and.not.include('    at ');
    }
  });
});
