// Words that the launchers read differently, and the options and variables of each.

import { expect } from 'chai';
import { hostsIn, parse, plan } from '../rmaps/plan.js';

const files = { bare: 'a\nb\n', counted: 'a:2\nb:1\n' };
const SLURM = { SLURM_JOB_ID: 1, SLURM_JOB_NODELIST: 'a,b', SLURM_TASKS_PER_NODE: '1(x2)' };

describe("a command line's reading", () => {
  for (const [line, options, reading] of [
    ['-np 2 p', {}, 'Open MPI does, since nothing points to another'],
    ['-np 2 p', { library: 'hydra' }, 'Hydra does, since the program is linked to MPICH'],
    ['-x A=1 p', { library: 'hydra' }, 'Open MPI does, since the line has -x'],
    ['--mca plm rsh p', { library: 'hydra' }, 'Open MPI does, since the line has --mca'],
    [
      'p',
      { env: { OMPI_MCA_plm: 'rsh' }, library: 'hydra' },
      'Hydra does, since the program is linked to MPICH',
    ],
    ['-genv A 1 p', { library: 'openmpi' }, 'Hydra does, since the line has -genv'],
    ['-genv A 1 p', { library: 'intel' }, 'Intel MPI does, since the program is linked to Intel MPI'],
    ['-bind-to core:2 p', {}, 'Hydra does, since the line has -bind-to'],
    ['-rr p', {}, 'Intel MPI does, since the line has -rr'],
    ['p', { env: { I_MPI_PIN_DOMAIN: 'omp' } }, 'Intel MPI does, since I_MPI_PIN_DOMAIN is set'],
    [
      'p',
      { env: { I_MPI_PIN_DOMAIN: 'omp' }, library: 'openmpi' },
      'Open MPI does, since the program is linked to Open MPI',
    ],
  ])
    it(`of ${line} with ${JSON.stringify(options)} is as ${reading}`, () =>
      expect(parse(line, options).request.reading).to.equal(`reading the command line as ${reading}`));

  for (const [line, library, env, hosts] of [
    ['p', 'openmpi', {}, 'head head'],
    ['p', 'hydra', {}, 'head'],
    ['-machinefile bare -np 4 p', 'openmpi', {}, 'a a b b'],
    ['-machinefile bare -np 4 p', 'hydra', {}, 'a b a b'],
    ['-machinefile counted -np 5 p', 'hydra', {}, 'a a b a a'],
    ['-machine counted -ppn 1 -np 3 p', 'intel', {}, 'a a b'],
    ['-f bare -np 3 p', 'intel', {}, 'a a b'],
    ['-f bare -rr -np 3 p', 'intel', {}, 'a b a'],
    ['-f bare -np 3 p', 'intel', { I_MPI_PERHOST: 1 }, 'a b a'],
    ['-np 3 p', 'hydra', { HYDRA_HOST_FILE: 'counted' }, 'a a b'],
    ['-np 2 p', 'openmpi', { HYDRA_HOST_FILE: 'counted' }, 'head head'],
    ['-np 3 p', 'hydra', SLURM, 'a b a'],
    ['-rmk user -np 1 p', 'hydra', SLURM, 'head'],
  ])
    it(`${line} for ${library} with ${Object.keys(env)[0] ?? 'no variable'} gives ${hosts}`, () =>
      expect(hostsIn(line, { files, library, env })).to.equal(hosts));

  it("refuses more ranks than a Slurm job's tasks only for Open MPI", () =>
    expect(() => plan('-np 3 p', { env: SLURM, library: 'openmpi' })).to.throw('not enough slots'));

  for (const [line, env, cpus] of [
    ['-bind-to core:2 -n 2 p', {}, '0,1 2,3'],
    ['-bind-to user:0+2,1 -n 3 p', {}, '0,2 1 none'],
    ['--cpu-list 3,1 --bind-to cpulist:ordered -n 2 p', {}, '3 1'],
    ['-n 2 p', { I_MPI_PIN: 'off' }, 'none none'],
    ['-n 2 p', { I_MPI_PIN_DOMAIN: 'socket' }, '0,1,2,3 4,5,6,7'],
    ['-n 2 p', { I_MPI_PIN_DOMAIN: 'omp', OMP_NUM_THREADS: 2 }, '0,1 4,5'],
    ['-n 2 p', { I_MPI_PIN_DOMAIN: '[0x3,0x30]' }, '0,1 4,5'],
    ['-n 3 p', { I_MPI_PIN_PROCESSOR_LIST: '5,2' }, '5 2 5'],
    ['-genv I_MPI_PIN_PROCESSOR_LIST 6-7 -n 2 p', {}, '6 7'],
  ])
    it(`${line} with ${JSON.stringify(env)} binds to ${cpus}`, () => {
      const ranks = plan(line, { env, shapes: { '*': 'package:2 core:4 pu:1' } });
      expect(ranks.map((rank) => rank.cpus ?? 'none').join(' ')).to.equal(cpus);
    });
});

describe("another launcher's option or variable", () => {
  it('is obeyed through the option that it stands for', () => {
    const { request } = parse('--runtime-options timeout=1:30,max-restarts=2,show-progress p');
    expect(request).to.include({ timeoutSeconds: 90, maxRestarts: 2, showProgress: true });
    expect(parse('p', { env: { I_MPI_JOB_TIMEOUT: 5 } }).request.timeoutSeconds).to.equal(5);
    expect(parse('--timeout 7 p', { env: { I_MPI_JOB_TIMEOUT: 5 } }).request.timeoutSeconds).to.equal(7);
  });

  it('earns a warning with advice if it has no effect', () => {
    expect(parse('-membind local p').warnings).to.deep.equal([
      '-membind has no effect; run the program under numactl',
    ]);
    expect(parse('p', { env: { HYDRA_MEMBIND: 'local' } }).warnings.join()).to.contain(
      'HYDRA_MEMBIND has no effect',
    );
  });

  for (const [line, env, message] of [
    ['--xml p', {}, '--xml is not supported; use --json'],
    ['--runtime-options timeuot=3 p', {}, '--runtime-options has no directive "timeuot"'],
    ['-usize many p', {}, '-usize must be SYSTEM, INFINITE or a number'],
    ['-gtool valgrind p', {}, '-gtool: "valgrind" is not like'],
    ['p', { I_MPI_PIN_DOMAIN: 'sockets2' }, 'I_MPI_PIN_DOMAIN=sockets2: give core, socket'],
  ])
    it(`is refused in ${line} with ${JSON.stringify(env)}`, () =>
      expect(() => parse(line, { env })).to.throw(message));
});
