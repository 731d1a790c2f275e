// Jobs under a real Slurm, on nodes that ssh cannot log in to.

import { expect } from 'chai';
import { createHash, randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { eventually, MPIRUN } from '../support/run.js';
import { expectFailure, expectLines, useHosts } from './hosts.js';
import { startSlurm } from './slurm.js';

describe('launching under Slurm', () => {
  needs('slurm');
  const cluster = useCluster(3);
  let env;
  const strays = () =>
    cluster.leftovers().replace(/^\w+: process \d+ (\/usr\/sbin\/)?(munged|slurm(ctl)?d)\b.*\n/gm, '');
  const becomesClean = () =>
    eventually(
      () => strays() === '',
      () => `a clean cluster:\n${strays()}`,
    );
  const hosts = useHosts(cluster, becomesClean);

  before(async function () {
    this.timeout(120_000);
    writeFileSync(`${cluster.home}/.ssh/authorized_keys`, '');
    env = await startSlurm(cluster);
  });

  const slurm = async (...argv) => (await cluster.run('head', argv, { env })).stdout;
  const salloc = (options, argv, more) =>
    cluster.run('head', ['salloc', '--quiet', ...options, ...argv], { env, ...more });

  /** Submits a script, and returns its job's id and a reader of its output. */
  async function sbatch(script, ...options) {
    const output = hosts.write(`${hosts.scratch}/output`, '');
    const id = parseInt(
      await slurm('sbatch', '--parsable', '-N3', '-o', output, ...options, '--wrap', script),
    );
    const printed = () => readFileSync(output, 'utf8');
    const hasPrinted = (word, count) =>
      eventually(
        () => printed().split(word).length > count,
        () => `${count} x ${word} in:\n${printed()}`,
      );
    hosts.later(() => slurm('scancel', '--quiet', String(id)));
    return { id: String(id), printed, hasPrinted };
  }

  it("takes hosts and slots from the allocation, whatever it asked of the job's own steps", async () => {
    const options = ['-N3', '--ntasks-per-node=1', '--mem=1', '--distribution=cyclic'];
    const variables = ['env', 'SLURM_LABELIO=1', 'SLURM_STDINMODE=none', 'SLURM_CPU_BIND=verbose,rank'];
    expectLines(await salloc(options, [...variables, MPIRUN, 'hostname']), cluster.nodes);
    expect(strays()).not.to.match(/srun|orted|file/);
  });

  it("gives ranks all of the job's CPUs and the caller's limits", async () => {
    const report = 'echo $(nproc) $(ulimit -Sn)';
    const cpus = parseInt(await slurm('sinfo', '--noheader', '--format=%c'));
    const argv = ['prlimit', '--nofile=500:', MPIRUN, '-np', '1', '--bind-to', 'none', 'sh', '-c', report];
    expectLines(await salloc(['-N1', `-n${cpus}`], argv), [`${cpus} 500`]);
  });

  it('carries binary input and output intact, and sends the daemon to a node that lacks it', async () => {
    await hosts.hideInstallation('node1');
    const input = randomBytes(3_000_000);
    const { status, stdout } = await salloc(['-w', 'node1'], [MPIRUN, '-np', '1', 'cat'], {
      input,
      encoding: 'latin1',
    });
    const digest = (bytes) => createHash('sha256').update(bytes, 'latin1').digest('hex');
    expect([status, digest(stdout)]).to.eql([0, digest(input)]);
  });

  it('runs from a batch script, whatever the radix, with no step for its own node', async () => {
    const job = await sbatch(`${MPIRUN} --mca routed_radix 1 sh -c 'echo $(hostname) ran'; echo status $?`);
    await job.hasPrinted('status', 1);
    expect(job.printed().trim().split('\n').sort()).to.eql([
      ...cluster.nodes.map((node) => `${node} ran`),
      'status 0',
    ]);
    expect(readFileSync(`${hosts.base}/slurm/node1.log`, 'utf8')).not.to.include(
      `launch task StepId=${job.id}.`,
    );
  });

  it('quotes srun when a step cannot start', async () => {
    const result = await salloc(['-N1'], [MPIRUN, '--mca', 'plm_slurm_args', '--gres=none-such', 'hostname']);
    expectFailure(result, /on node\d/, /srun: error/, /--mca plm rsh/);
  });

  const RANK = `sh -c 'trap "echo warned" USR1; trap "trap \\"\\" TERM; sleep 1; echo saved; exit" TERM; echo started; while :; do sleep 0.1; done'`;

  it('passes on a warning signal, and after scancel lets ranks finish and leaves nothing', async () => {
    const job = await sbatch(`exec ${MPIRUN} ${RANK}`);
    await job.hasPrinted('started', 3);
    await slurm('scancel', '--batch', '--signal=USR1', job.id);
    await job.hasPrinted('warned', 3);
    await slurm('scancel', job.id);
    await job.hasPrinted('saved', 3);
    await becomesClean();
  });

  it('leaves no step behind when mpirun is killed in a job that goes on', async () => {
    const script = `${MPIRUN} sh -c 'echo started >&2; exec yes' >/dev/null & echo pid $!; wait; echo killed; exec sleep 600`;
    const job = await sbatch(script);
    await job.hasPrinted('started', 3);
    await hosts.must('node1', ['sh', '-c', `kill -KILL ${/pid (\d+)/.exec(job.printed())[1]}`]);
    const left = () => strays().replace(/^node1: process \d+ (sleep 600|slurmstepd: \[\d+.batch).*\n/gm, '');
    await eventually(() => left() === '', left);
  });
});
