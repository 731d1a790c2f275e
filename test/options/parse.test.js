import { expect } from 'chai';
import { Command } from 'commander';
import { addHostOptions, readHostOptions } from '../../src/cli/options/host-options.ts';
import { readCommandLine, scanMpirun } from '../../src/cli/options/parse.ts';
import { allOptions, spellingsOf } from '../../src/cli/options/scan.ts';
import { UserError } from '../../src/core/user-error.ts';
import { hostsOf } from '../../src/rmaps/index.ts';
import { hostsIn, parse } from '../rmaps/plan.js';

const commandsOf = (line, options) => parse(line, options).request.commands;
const envOf = (line, options) => commandsOf(line, options).map(({ env }) => env.join(' '));

describe("mpirun's command line", () => {
  it('takes every spelling of an option, with one dash or two', () => {
    for (const size of ['-np 3', '--np 3', '-n 3', '--n 3', '-c 3', '--np=3', '-np=3', '-n 9 -n 3'])
      expect(parse(`${size} p`).request.placement.apps[0].size, size).to.equal(3);
    const flags = allOptions().flatMap((spec) => spec.flags.split(' '));
    expect(spellingsOf(allOptions()).size, 'two options share a spelling').to.equal(flags.length);
  });

  it('ends options at the program, and keeps its arguments as they are', () => {
    const argv = ['./perf', '-n', '5', '--help', '', 'a b', '--', '::'];
    expect(commandsOf(['-np', '2', ...argv])[0].argv).to.deep.equal(argv);
    expect(commandsOf('-np 2 -- -odd -v')[0].argv).to.deep.equal(['-odd', '-v']);
  });

  it('keeps bytes that are not UTF-8', () => {
    const caller = { environment: ['A=\xff'], cwd: '/\xfe', bytesOf: (arg) => arg.replace('?', '\xa0\xff') };
    const line = scanMpirun(['-x', 'A', '-x', 'B=?', '-wdir', '?', 'p', '?'], caller);
    const { request } = readCommandLine(line, caller, {});
    expect(request.commands[0]).to.deep.include({
      argv: ['p', '\xa0\xff'],
      cwd: '/\xfe/\xa0\xff',
      env: ['A=\xff', 'B=\xa0\xff'],
    });
  });

  it('gives each part its own program, directory and search path', () => {
    const { cwd, request } = parse('-np 1 -wdir sub --path /a:b p 1 : -np 2 q : -np 1 -wd /abs r');
    expect(
      request.commands.map((command) => [command.argv.join(' '), command.cwd, ...command.searchPath]),
    ).to.deep.equal([
      ['p 1', `${cwd}/sub`, '/a', `${cwd}/b`],
      ['q', cwd],
      ['r', '/abs'],
    ]);
  });

  it('carries -x forward, keeps -env to its part and gives -genv to all', () => {
    const line = '-n 1 -x A -x B=1=2 -env C 3 p : -n 1 -x B= -env D=4 -genv E : q';
    expect(envOf(line, { env: { A: 'a' } })).to.deep.equal(['E=: A=a B=1=2 C=3', 'E=: A=a B= D=4']);
  });

  it('passes variables by pattern or list, and warns of one that is not set', () => {
    const env = { UCX_A: '1', UCX_B: '2', MY_UCX_C: '3' };
    expect(envOf('-x UCX_* p', { env })).to.deep.equal(['UCX_A=1 UCX_B=2']);
    expect(envOf('--mca mca_base_env_list UCX_A;Z=2 -x Y=1 p', { env })).to.deep.equal(['UCX_A=1 Z=2 Y=1']);
    expect(parse('-x NONE p').warnings).to.deep.equal([
      'NONE is not set, so it cannot be passed to the ranks',
    ]);
    const { request } = parse('-genvlist UCX_B p', { env: { ...env, OMPI_MCA_pml: 'ob1' } });
    expect([request.environment, request.commands[0].env]).to.deep.equal([
      [],
      ['OMPI_MCA_pml=ob1', 'UCX_B=2'],
    ]);
  });

  it("reads the options for the job's life", () => {
    const line =
      '--grace 0.5 --timeout 7 --get-stack-traces --keep-descendants --max-restarts 2 --torch-env --stdin all --no-pty --wait-for-hosts 9 --prefix /opt/x p';
    const { request } = parse(line, { env: { MPIEXEC_TIMEOUT: '1' } });
    expect(request).to.include({
      graceSeconds: 0.5,
      timeoutSeconds: 7,
      stackTraces: true,
      keepDescendants: true,
    });
    expect(request).to.include({
      maxRestarts: 2,
      torchEnv: true,
      stdin: 'all',
      pty: false,
      prefix: '/opt/x',
    });
    expect(request.params.plm_wait_for_hosts).to.equal(9);
    expect(parse('p', { env: { MPIEXEC_TIMEOUT: '3' } }).request).to.include({
      graceSeconds: 10,
      timeoutSeconds: 3,
      stdin: 0,
      pty: true,
    });
    expect(['p', '--dvm p', '--dvm-name big p'].map((own) => parse(own).dvm)).to.deep.equal([
      undefined,
      'default',
      'big',
    ]);
    expect(hostsIn('-H a:4,b:0,c --check-links')).to.equal('a b c');
  });

  it('traces nothing unless asked', () => {
    expect(parse('p').tracing.levels).to.deep.equal({});
    expect(parse('--debug-daemons --mca plm_base_verbose 5 --trace-file t p').tracing.levels).to.have.keys(
      'daemons',
      'plm',
      'timeline',
    );
    expect(parse('-v --mca iof_base_verbose 10 p').tracing.levels).to.include({ plm: 1, iof: 10 });
  });

  it("reads the options for output, in Open MPI 5's words too", () => {
    const old = parse(
      '--tag-output --timestamp-output --merge-stderr-to-stdout --output-filename /o:nojobid,nocopy p',
    );
    expect(old.output).to.deep.include({
      tag: 'ompi',
      timestamp: true,
      mergeStderr: true,
      files: { directory: '/o', jobId: false, copy: false },
    });
    expect(parse('--output TAG,timestamp,merge,dir=/o:nocopy:nojobid p').output).to.deep.equal(old.output);
    expect(parse('--output-filename /a:b p').output.files).to.deep.equal({
      directory: '/a:b',
      jobId: true,
      copy: true,
    });
    expect(parse('--display map,bind p').request).to.include({ displayMap: true, reportBindings: true });
    expect(parse('--bind-to core:REPORT p').request).to.include({ displayMap: false, reportBindings: true });
  });

  it('prints help, and a version that Horovod takes for Open MPI', () => {
    expect(parse('--version').text).to.include('OpenRTE');
    expect(parse('-h').text).to.include('--map-by, --mapby POLICY');
    expect(parse('--help mca').text).to.include('routed_radix').and.include('btl_tcp_if_include');
  });

  for (const [line, message] of [
    [[], 'there is no program to run'],
    [[''], "the program's name is empty"],
    ['-np', '-np must be followed by N'],
    ['-np two p', '-np must be a whole number from 0 to 16000000, not "two"'],
    ['-np -1 p', '-np must be a whole number'],
    ['--mca btl', '--mca must be followed by KEY VALUE'],
    ['--mca -np 2 p', '"-np" is not the name of an MCA parameter'],
    ['--oversubscibe p', 'unknown option --oversubscibe; did you mean --oversubscribe?'],
    ['-hostfil h p', 'did you mean --hostfile?'],
    ['-np4 p', 'did you mean -np 4?'],
    ['--zzzzzz=secret p', /^unknown option --zzzzzz; mpirun --help lists them$/],
    ['\u2013np 2 p', 'typographic dash'],
    ['--xterm 1 p', '--xterm is not supported; '],
    ['--tag-output=no p', '--tag-output takes no value'],
    ['-np 1 p :', 'no program to run in part 2'],
    ['-np 1 --map-by node p : -np 1 --map-by core q', '--map-by holds for the whole job'],
    ['-np 2 --stdin 2 p', '--stdin must be all, none or one of the ranks'],
    ['--timeout soon p', '--timeout must be a number of seconds'],
    ['--grace -1 p', '--grace must be a number of seconds'],
    ['-x =1 p', 'has no name'],
    ['-H , p', '-H names no host'],
    ['-H a:b p', '-H: the count in "a:b"'],
    ['--hostfile a --hostfile b p', 'give one hostfile'],
    ['--output-ranks x p', '--output-ranks must be a list'],
    ['-np 2 --output-ranks 2-3 p', '--output-ranks names no rank'],
    ['--json --display-map p', '--dry-run --json prints the map'],
    ['--output xml p', '--output takes'],
    ['--topology core:2 p', '--topology goes with --dry-run'],
    ['--dry-run --topology cores:many p', 'has a bad part'],
    ['--dry-run --topology core:999999 p', 'more than 8192 CPUs'],
    ['--check-links p', '--check-links takes no program'],
  ])
    it(`refuses "${line}"`, () => expect(() => parse(line)).to.throw(UserError, message));

  describe('in an appfile', () => {
    const appsOf = (apps, line = '--app apps') => commandsOf(line, { files: { apps } });

    it('skips comments and blank lines, and takes quotes but no other shell syntax', () => {
      const apps =
        '\ufeff# parts\r\n\r\n  -n 1 true # first\r\n \t\r\n-n 2\tsh -c "echo $A > *" a#b \'\' x\\y';
      expect(appsOf(apps).map(({ argv }) => argv)).to.deep.equal([
        ['true'],
        ['sh', '-c', 'echo $A > *', 'a#b', '', 'x\\y'],
      ]);
    });

    it('takes what a line leaves unsaid from the command line', () => {
      const files = { apps: 'p\n-np 1 -wdir /b -H c q\n' };
      expect(
        commandsOf('-np 2 -wdir /a -x A=1 --app apps', { files }).map(({ cwd, env }) => [cwd, ...env]),
      ).to.deep.equal([
        ['/a', 'A=1'],
        ['/b', 'A=1'],
      ]);
      expect(hostsIn('-np 2 -H a,b --app apps', { files })).to.equal('a b c');
    });

    it('names the line of a fault', () => {
      expect(() => appsOf('-n 1 p\n--bogus p\n')).to.throw('appfile apps, line 2: unknown option --bogus');
      expect(() => appsOf('-n 1\n')).to.throw('line 1: there is no program');
      expect(() => appsOf('-n 1 p "a\n')).to.throw('line 1: a " is not closed');
      expect(() => appsOf('-n 1 p \\\n a')).to.throw('cannot be continued');
      expect(() => appsOf('--app apps p\n')).to.throw('cannot name another');
      expect(() => appsOf('# none\n')).to.throw('appfile apps names no program');
      expect(() => appsOf('p\n', '--app apps q')).to.throw('--app takes no program');
    });
  });

  it('lends its host options to other commands', () => {
    const program = new Command().exitOverride();
    const start = addHostOptions(program.command('start').option('-v').argument('[name]'));
    program.parse(['start', '-host', 'a:2', '-mca', 'plm_rsh_args', '-p 22', '-v', '-H', 'b', 'big'], {
      from: 'user',
    });
    const { placement, params } = readHostOptions(start, { environment: [], cwd: '/' });
    expect(hostsOf(placement)).to.deep.equal([{ name: 'a' }, { name: 'b' }]);
    expect([params.plm_rsh_args, start.opts().v, start.args]).to.deep.equal(['-p 22', true, ['big']]);
    expect(start.helpInformation()).to.include('--hostfile');
  });
});
