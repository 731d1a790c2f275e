// Jobs under a real Slurm, on nodes that ssh cannot log in to.

import { expect } from 'chai';
import { createHash, randomBytes } from 'node:crypto';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { eventually, MPIRUN, ROOT } from '../support/run.js';
import { expectFailure, expectLines, useHosts } from './hosts.js';
import { SRUN_PORTS, startSlurm } from './slurm.js';

const STEPS = { 'a shared step': [], 'a step each': ['--mca', 'plm_slurm_shared_step', '0'] };

describe('launching under Slurm', () => {
  needs('slurm', 'tcpdump');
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

  for (const [steps, options] of Object.entries(STEPS))
    it(`carries binary data intact, and sends the daemon to a node that lacks it, with ${steps}`, async () => {
      await hosts.hideInstallation('node1');
      const input = randomBytes(3_000_000);
      const { status, stdout } = await salloc(['-w', 'node1'], [MPIRUN, ...options, '-np', '1', 'cat'], {
        input,
        encoding: 'latin1',
      });
      const digest = (bytes) => createHash('sha256').update(bytes, 'latin1').digest('hex');
      expect([status, digest(stdout)]).to.eql([0, digest(input)]);
    });

  for (const [steps, options] of Object.entries(STEPS))
    it(`lets no command, variable or output cross the network in clear, with ${steps}`, async () => {
      const captured = await hosts.capture('node1');
      // Slurm itself is told salloc's command line, so the words are in a file.
      const appfile = hosts.write(
        `${hosts.scratch}/app`,
        `-np 1 -x WORD=canary sh -c 'echo $WORD $0' goldfinch`,
      );
      expectLines(await salloc(['-w', 'node1'], [MPIRUN, ...options, '--app', appfile]), [
        'canary goldfinch',
      ]);
      const traffic = await captured();
      expect([/orted/.test(traffic), /canary|goldfinch/.test(traffic)]).to.eql([true, false]);
    });

  /** A rank's shepherd has the step's variables. */
  const SHOW_STEP = [
    'sh',
    '-c',
    'echo $(hostname) $(grep -z ^SLURM_STEP_ID= /proc/$PPID/environ | cut -zd= -f2)',
  ];
  /** Also where one launch at a time would be allowed. */
  const ONE_BY_ONE = ['--mca', 'plm_rsh_num_concurrent', '1'];

  it('starts every daemon in one step', async () => {
    const result = await salloc(['-N3'], [MPIRUN, ...ONE_BY_ONE, ...SHOW_STEP]);
    expectLines(result, ['node1 0', 'node2 0', 'node3 0']);
  });

  for (const verdict of ['drop', 'reject with tcp reset'])
    it(`gives a node its own step if a firewall meets its call with "${verdict}"`, async () => {
      const rule = `meta l4proto tcp ip daddr 10.77.0.1 tcp dport != { 6817, ${SRUN_PORTS} } ct state new ${verdict}`;
      const chain = `chain out { type filter hook output priority 0; ${rule}; }`;
      await hosts.must('node2', ['nft', `add table inet wall { ${chain}; }`]);
      hosts.later(() => hosts.must('node2', ['nft', 'delete table inet wall']));
      expectLines(await salloc(['-N3'], [MPIRUN, ...SHOW_STEP]), ['node1 0', 'node2 1', 'node3 0']);
    });

  it('answers no caller that lacks the secret, and listens only until the nodes have called', async () => {
    const gate = `${hosts.scratch}/gate`;
    const prolog = hosts.script('prolog', `until [ -e ${gate} ]; do sleep 0.05; done`);
    const ports = ['ss', '-Hltn', `sport > :${SRUN_PORTS.split('-')[1]} and not src 127.0.0.1`];
    const listening = async () => /:(\d+) /.exec(await hosts.must('head', ports))?.[1];
    const argv = ['salloc', '--quiet', '-N2', MPIRUN, '--mca', 'plm_slurm_args', `--task-prolog=${prolog}`];
    const rank = `hostname; while [ -e ${gate} ]; do sleep 0.05; done`;
    const job = cluster.start('head', [...argv, 'sh', '-c', rank], { env });
    const call = `exec 3<>/dev/tcp/head/${await eventually(listening, 'a port')}; echo "guess node1 0" >&3; cat <&3`;
    // At most an alert of TLS.
    expect((await cluster.run('node3', ['bash', '-c', call])).stdout).to.have.length.below(8);
    writeFileSync(gate, '');
    await job.printed('^node', 2);
    expect(await listening()).to.equal(undefined);
    rmSync(gate);
    expectLines(await job.done, ['node1', 'node2']);
  });

  it('names the node whose daemon was killed, and has the others confirm', async () => {
    const rank = `if [ $(hostname) = node2 ]; then kill -KILL \${ORTE_SHM_DIR##*.}; fi; exec sleep 600`;
    const result = await salloc(['-N3'], [MPIRUN, 'sh', '-c', rank]);
    expectFailure(result, /lost the daemon on node2 .*status 137/, /2 of 3 hosts confirmed/);
  });

  it('notices a node that is cut off before Slurm does', async () => {
    const argv = ['salloc', '--quiet', '-N2', MPIRUN, '--mca', 'routed_dead_after', '2'];
    const job = cluster.start('head', [...argv, 'sh', '-c', 'echo up; exec sleep 600'], { env });
    await job.printed('^up', 2);
    cluster.testnet('cut', 'node2');
    try {
      await eventually(() => job.stderr.includes('confirmed'), 'the report');
    } finally {
      cluster.testnet('heal', 'node2');
    }
    expect((await job.done).stderr).to.match(/lost the daemon on node2 .* has not answered on the network/);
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

  const SHOW_GPUS = ['-N', '1', 'sh', '-c', 'echo $(hostname) $CUDA_VISIBLE_DEVICES'];
  for (const [request, ...gpus] of [
    ['--gres=gpu:3', '0,1,2', '0,1,2'],
    ['--gpus-per-node=4', '0,1,2,3', '0,1,2,3'],
    ['--ntasks-per-node=2 --gpus-per-task=1', '0,1', '0,1'],
    ['-n4 --ntasks-per-gpu=1', '0,1,2', '0'],
    ['-n3 --gpus-per-task=2', '0,1,2,3', '0,1'],
    ['--ntasks-per-node=2 --gpus=7', '0,1,2,3', '0,1,2'],
  ])
    it(`shows ranks all of the job's GPUs on their node, after ${request}`, async () => {
      const options = ['-N2', ...request.split(' ')];
      const expected = gpus.map((list, index) => `node${index + 1} ${list}`);
      for (const steps of Object.values(STEPS))
        expectLines(
          await salloc(options, [MPIRUN, ...steps, '--mca', 'plm_slurm_args', '--quiet', ...SHOW_GPUS]),
          expected,
        );
      const job = await sbatch(`${MPIRUN} -N 1 sh -c '${SHOW_GPUS.at(-1)}'; echo over`, ...options);
      await job.hasPrinted('over', 1);
      expect(job.printed().trim().split('\n').sort()).to.eql([...expected, 'over']);
    });

  it("keeps to a step's nodes", async () => {
    const inStep = (...where) =>
      salloc(['-N3'], ['srun', '--quiet', ...where, MPIRUN, '-N', '1', 'hostname']);
    expectLines(await inStep('-N1', '-n1', '-w', 'node3'), ['node3']);
    const firstTaskOnly = ['sh', '-c', '[ $SLURM_PROCID != 0 ] || exec "$@"', 'sh'];
    expectLines(await inStep('-N2', '-n2', '-w', 'node[2-3]', ...firstTaskOnly), ['node2', 'node3']);
  });

  it("gives ranks their own node's variables, and none of our step's", async () => {
    const report =
      'echo $SLURMD_NODENAME $SLURM_NODEID $SLURM_JOB_NODELIST $SLURM_LABELIO$SLURM_OVERLAP$SLURM_CPU_BIND$SLURM_STEP_ID';
    const job = await sbatch(`${MPIRUN} -N 1 sh -c '${report}'; echo over`);
    await job.hasPrinted('over', 1);
    expect(job.printed().trim().split('\n').sort()).to.eql([
      ...cluster.nodes.map((node, index) => `${node} ${index} node[1-3]`),
      'over',
    ]);
  });

  it('keeps the rest of a DVM when Slurm takes one of its nodes down', async () => {
    hosts.later(() => slurm('scontrol', 'update', 'nodename=node2', 'state=resume'));
    const script = `"$0" start >/dev/null; scontrol update nodename=node2 state=down reason=test
      until [ "$("$1" --dvm -N 1 hostname 2>/dev/null | sort | xargs)" = 'node1 node3' ]; do "$0" status >/dev/null || exit; done
      "$1" --dvm -N 1 hostname; "$0" stop`;
    const { status, lines } = await salloc(
      ['-N3', '--no-kill', '--gpus=3'],
      ['sh', '-c', script, `${ROOT}/bin/orte-dvm`, MPIRUN],
    );
    expect([status, lines]).to.eql([0, ['node1', 'node3']]);
  });

  it('quotes srun when a step cannot start', async () => {
    const result = await salloc(['-N1'], [MPIRUN, '--mca', 'plm_slurm_args', '--gres=none-such', 'hostname']);
    expectFailure(result, /on node\d/, /srun: error/, /--mca plm rsh/);
  });

  const RANK = `sh -c 'trap "echo warned" USR1; trap "trap \\"\\" TERM; sleep 1; echo saved; exit" TERM; echo started; while :; do sleep 0.1; done'`;

  for (const [steps, options] of Object.entries(STEPS)) {
    const mpirun = [MPIRUN, ...options].join(' ');

    it(`passes on a warning, and after scancel lets ranks finish and leaves nothing, with ${steps}`, async () => {
      const job = await sbatch(`exec ${mpirun} ${RANK}`);
      await job.hasPrinted('started', 3);
      await slurm('scancel', '--batch', '--signal=USR1', job.id);
      await job.hasPrinted('warned', 3);
      await slurm('scancel', job.id);
      await job.hasPrinted('saved', 3);
      await becomesClean();
    });

    it(`leaves no step behind when mpirun is killed in a job that goes on, with ${steps}`, async () => {
      const script = `${mpirun} sh -c 'echo started >&2; exec yes' >/dev/null & echo pid $!; wait; echo killed; exec sleep 600`;
      const job = await sbatch(script);
      await job.hasPrinted('started', 3);
      await hosts.must('node1', ['sh', '-c', `kill -KILL ${/pid (\d+)/.exec(job.printed())[1]}`]);
      const left = () =>
        strays().replace(/^node1: process \d+ (sleep 600|slurmstepd: \[\d+.batch).*\n/gm, '');
      await eventually(() => left() === '', left);
    });
  }
});
