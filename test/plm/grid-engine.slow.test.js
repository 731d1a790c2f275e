// Jobs under a real Grid Engine, on hosts that ssh cannot log in to.

import { expect } from 'chai';
import { readFileSync, writeFileSync } from 'node:fs';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { eventually, MPIRUN } from '../support/run.js';
import { startGridEngine } from './grid-engine.js';
import { useHosts } from './hosts.js';

describe('launching under Grid Engine', () => {
  needs('gridengine');
  const cluster = useCluster(3);
  const strays = () => cluster.leftovers().replace(/^\w+: process \d+ \S*\/sge_(qmaster|execd) \n/gm, '');
  const hosts = useHosts(cluster, () =>
    eventually(
      () => strays() === '',
      () => `a clean cluster:\n${strays()}`,
    ),
  );
  let env;

  before(async function () {
    this.timeout(120_000);
    writeFileSync(`${cluster.home}/.ssh/authorized_keys`, '');
    env = await startGridEngine(cluster);
  });

  const command = async (...argv) => (await cluster.run('head', argv, { env })).stdout;

  /** Submits a script for two slots on each host. `$mpirun` is ours. */
  async function qsub(script, parallelEnvironment = 'tight') {
    const output = hosts.write(`${hosts.scratch}/output`, '');
    const path = hosts.script('job', `mpirun=${MPIRUN}\n${script}\necho over`);
    const id = await command(
      'qsub',
      '-terse',
      '-cwd',
      '-pe',
      parallelEnvironment,
      '6',
      '-j',
      'y',
      '-o',
      output,
      path,
    );
    const printed = () => readFileSync(output, 'utf8');
    const hasPrinted = (word, count) => eventually(() => printed().split(word).length > count, printed);
    const lines = async () => {
      await hasPrinted('over\n', 1);
      return printed().split('\n').slice(0, -2).sort();
    };
    return { id: id.trim(), hasPrinted, lines };
  }

  it("starts daemons as the job's tasks, which have its group and are accounted for", async () => {
    // Grid Engine knows a job's processes by a group from its gid_range.
    const job = await qsub(
      `$mpirun --mca routed_radix 1 sh -c 'echo $(hostname) $(id -G | grep -c " 65[45]")'`,
    );
    expect(await job.lines()).to.eql(cluster.nodes.flatMap((node) => [`${node} 1`, `${node} 1`]));
    const accounted = async () =>
      (await command('qacct', '-j', job.id)).match(/(?<=^hostname +)node\d/gm) ?? [];
    await eventually(async () => (await accounted()).length === 3, 'the accounts');
    expect((await accounted()).sort()).to.eql(cluster.nodes);
  });

  it("gives ranks on other hosts the job's TMPDIR there, and takes Hydra's name for the launcher", async () => {
    const job = await qsub(`$mpirun -launcher sge --nolocal -N 1 sh -c 'test -d "$TMPDIR" && echo $TMPDIR'`);
    expect(await job.lines()).to.eql(Array(2).fill(`/tmp/${job.id}.1.all.q`));
  });

  it('sends the daemon, and binary data, through qrsh to hosts that lack this installation', async () => {
    const job =
      await qsub(`until [ -e ${hosts.scratch}/go ]; do hostname >${hosts.scratch}/first; sleep 0.1; done
      head -c 3000000 /dev/urandom >${hosts.scratch}/input
      $mpirun --nolocal -np 1 cat <${hosts.scratch}/input | cmp - ${hosts.scratch}/input && echo same`);
    const first = await eventually(
      () => readFileSync(`${hosts.scratch}/first`, { encoding: 'utf8', flag: 'a+' }).trim(),
      'the job',
    );
    for (const node of cluster.nodes) if (node !== first) await hosts.hideInstallation(node);
    writeFileSync(`${hosts.scratch}/go`, '');
    expect(await job.lines()).to.eql(['same']);
  });

  it('leaves nothing after qdel', async () => {
    const job = await qsub(`$mpirun -x TMPDIR=/tmp sh -c 'echo up; exec sleep 600'`);
    await job.hasPrinted('up', 6);
    expect(await command('qdel', job.id)).to.match(/registered the job/);
  });

  it('uses ssh, and says so, where the site allows no tasks', async () => {
    hosts.write(`${cluster.home}/.ssh/authorized_keys`, readFileSync(`${cluster.home}/.ssh/id_ed25519.pub`));
    const job = await qsub(`$mpirun -N 1 hostname; $mpirun --mca plm_rsh_disable_qrsh 1 -N 1 true`, 'loose');
    const [notice, ...lines] = await job.lines();
    expect(notice).to.match(/^mpirun: using ssh where the scheduler .* didn't accept task$/);
    expect(lines).to.eql(cluster.nodes);
  });
});
