import { expect } from 'chai';
import { hostname } from 'node:os';
import { hostsOf } from '../../src/rmaps/index.ts';
import { hostsIn, parse, plan } from './plan.js';

const SLURM = { SLURM_JOB_ID: '7', SLURM_JOB_NODELIST: 'n[08-09],gpu1', SLURM_TASKS_PER_NODE: '2(x2),1' };
const LSF = { LSB_JOBID: '7', LSB_MCPU_HOSTS: 'a 2 b 1 ' };

describe("a scheduler's allocation", () => {
  it('gives hosts and slots under Slurm', () => {
    expect(hostsIn('p', { env: SLURM })).to.equal('n08 n08 n09 n09 gpu1');
    const inStep = { ...SLURM, SLURM_TASKS_PER_NODE: '1', SLURM_JOB_CPUS_PER_NODE: '1(x3)' };
    expect(hostsIn('p', { env: inStep })).to.equal('n08 n09 gpu1');
  });

  for (const [scheduler, env, nodes] of [
    ['PBS', { PBS_NODEFILE: 'nodes' }, 'a\nb\na\n'],
    ['SGE', { PE_HOSTFILE: 'nodes' }, 'a 2 all.q@a UNDEFINED\nb 1 all.q@b <NULL>\n'],
    ['LSF', LSF, ''],
    ['LSF', { LSB_DJOB_HOSTFILE: 'nodes' }, 'a\na\nb\n'],
    ['LSF', { LSB_HOSTS: 'a a b' }, ''],
  ]) {
    it(`gives and enforces them under ${scheduler}, from ${Object.keys(env).at(-1)}`, () => {
      expect(hostsIn('p', { env, files: { nodes } })).to.equal('a a b');
      expect(() => plan('-np 4 p', { env, files: { nodes } })).to.throw(`from the ${scheduler} allocation`);
    });
  }

  it('says, when sbatch -c 32 gave one slot, where the count came from and what lifts it', () => {
    const env = { SLURM_JOB_NODELIST: 'n1', SLURM_TASKS_PER_NODE: '1', SLURM_CPUS_PER_TASK: '32' };
    const shapes = { '*': 'core:16 pu:2' };
    expect(() => plan('-np 32 p', { env, shapes })).to.throw(
      /^not enough slots for 32 ranks: 1 slot \(n1: 1\) from the Slurm allocation; add --oversubscribe to run them anyway$/,
    );
    expect(plan('-np 32 --oversubscribe p', { env, shapes })).to.have.length(32);
    expect(plan('-np 32 p', { shapes })).to.have.length(32);
  });

  it('is narrowed by a hostfile and -H, and never widened', () => {
    const options = { env: SLURM, files: { hosts: 'gpu1.example.org slots=8\nme@n09 port=22\n' } };
    expect(hostsIn('--hostfile hosts p', options)).to.equal('gpu1 n09 n09');
    expect(hostsOf(parse('--hostfile hosts -H n09 p', options).request.placement)).to.deep.equal([
      { name: 'n09', user: 'me', port: 22 },
    ]);
    expect(() => plan('--hostfile hosts -H n09 -np 3 p', options)).to.throw('from the Slurm allocation');
    expect(() => plan('-H n10 p', options)).to.throw(
      'n10, which is not in the Slurm allocation (n[08-09],gpu1)',
    );
    expect(hostsIn('-H n10:1 --mca ras ^slurm p', options)).to.equal('n10');
    expect(hostsIn('--default-hostfile absent -np 1 p', options)).to.equal('n08');
  });

  it('knows this host as localhost', () => {
    const env = { LSB_MCPU_HOSTS: `other 1 ${hostname()} 1` };
    expect(hostsOf(parse('-H localhost p', { env }).request.placement)).to.deep.equal([{ name: hostname() }]);
  });

  it('is refused, by the name of its variable, if it is malformed', () => {
    const run = (env) => () => plan('p', { env });
    expect(run({ ...SLURM, SLURM_JOB_NODELIST: 'n[1-' })).to.throw('SLURM_JOB_NODELIST: ');
    expect(run({ ...SLURM, SLURM_TASKS_PER_NODE: '2(x99999999999)' })).to.throw('SLURM_TASKS_PER_NODE: ');
    expect(run({ ...SLURM, SLURM_TASKS_PER_NODE: '2' })).to.throw('one count for each of the 3 hosts');
    expect(run({ PBS_NODEFILE: '/absent' })).to.throw('cannot read PBS_NODEFILE /absent');
    expect(run({ LSB_MCPU_HOSTS: 'a 2 b' })).to.throw('the count of b');
  });

  describe("LSF's affinity file", () => {
    const cpusWith = (affinity, line = 'p') =>
      plan(line, {
        env: { ...LSF, LSB_AFFINITY_HOSTFILE: 'affinity' },
        files: { affinity },
        shapes: { '*': 'core:4 pu:2' },
      }).map(({ host, cpus }) => `${host} ${cpus}`);

    it('gives the same CPUs with two columns or four', () => {
      const expected = ['a 0,1,2', 'b 5', 'a 6,7'];
      expect(cpusWith('a 0,1,2\nb 5\na 6,7\n')).to.deep.equal(expected);
      expect(cpusWith('a 0,1,2 0 2\nb 5 0,1 1\na 6,7 1 2\n')).to.deep.equal(expected);
    });

    it('may be empty, and yields to a choice of the user', () => {
      expect(cpusWith('')).to.deep.equal(['a 0,1,2,3', 'a 4,5,6,7', 'b 0,1,2,3,4,5,6,7']);
      expect(cpusWith('b 5\n', '-np 1 --bind-to core p')).to.deep.equal(['a 0,1']);
    });
  });
});
