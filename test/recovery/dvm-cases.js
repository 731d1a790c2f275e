// A DVM whose hosts and jobs are managed while it runs.

import { expect } from 'chai';
import { ranks, SLEEPERS, UP } from '../support/job.js';
import { eventually } from '../support/run.js';
import { IMPATIENT } from './site.js';

export function dvmCases(site) {
  const { dvm } = site;
  const status = async () => JSON.parse((await dvm('status', '--json')).stdout);
  const warm = (...args) => site.mpirun(['--dvm', ...args]);
  const hostsAre = (expected) => {
    let seen;
    const look = async () =>
      (seen = (await status()).hosts.map(({ name, state }) => `${name} ${state}`).join(', '));
    return eventually(
      async () => (await look()) === expected,
      () => `${expected}, and not ${seen}`,
      60_000,
    );
  };
  const start = async (hosts, ...options) =>
    expect((await dvm('start', '-H', hosts, ...IMPATIENT, ...options)).status).to.equal(0);

  it('gives a host that is added to a job that was waiting', async () => {
    await start('node1:1');
    const holder = site.start(['--dvm', ...SLEEPERS]);
    await holder.ranksUp(1);
    const waiting = site.start(['--dvm', '-np', '1', 'hostname']);
    await eventually(() => waiting.stderr, 'the second job to say why it waits');
    expect(await dvm('add', 'node2:2')).to.include({ status: 0, stdout: 'added node2\n' });
    expect(await waiting.done).to.include({ stdout: 'node2\n', stderr: 'mpirun: waiting for free slots\n' });
    expect((await status()).hosts.map(({ freeSlots }) => freeSlots)).to.eql([0, 2]);
    const failed = await dvm('add', 'nowhere');
    expect(failed.stderr).to.match(/^orte-dvm: could not start a daemon on nowhere/);
    expect(failed.status).to.equal(1);
    await hostsAre('node1 up, node2 up');
  });

  it("lets a removed host's job finish, and keeps the hosts that were reached through it", async () => {
    await start('node1:1,node2:1', '--mca', 'routed_radix', '1');
    const job = site.start(['--dvm', '-np', '1', ...ranks(`${UP}; until [ -e go ]; do sleep 0.05; done`)]);
    await job.ranksUp(1);
    expect((await dvm('remove', 'node1')).stdout).to.match(/^draining node1/);
    expect((await warm('hostname')).stdout).to.equal('node2\n');
    site.write('go');
    expect((await job.done).status).to.equal(0);
    await hostsAre('node2 up');
    expect((await warm('hostname')).stdout).to.equal('node2\n');
    await eventually(
      () => !/^node1: process .*orted/m.test(site.cluster.leftovers()),
      "node1's daemon to end",
    );
    expect((await dvm('remove', 'node1')).stderr).to.contain('node1, which is not in the DVM');
    await dvm('add', 'node1:2');
    expect((await warm('hostname')).lines).to.eql(['node1', 'node1', 'node2']);
  });

  it('says which loss keeps a job out, and takes the host back by itself', async () => {
    await start('node1:1,node2:1');
    site.cut('node2');
    await hostsAre('node1 up, node2 lost');
    expect((await warm('-np', '2', 'hostname')).stderr).to.match(
      /not enough slots.*\n.*lost the daemon on node2 /,
    );
    site.heal('node2');
    await hostsAre('node1 up, node2 up');
    expect((await warm('-np', '2', 'hostname')).lines).to.eql(['node1', 'node2']);
  });

  it('restarts a job on a spare', async () => {
    await start('node1:1,node2:1');
    const script = `[ $ORTE_RESTART_COUNT = 1 ] && exec hostname; ${UP}; exec sleep 600`;
    const job = site.start(['--dvm', '--max-restarts', '1', '-np', '1', ...ranks(script)]);
    await site.signalDaemon((await job.ranksUp(1))[0]);
    expect((await job.done).lines[0]).to.equal('node2');
  });

  it('detaches jobs, shows them by id, cancels them and waits for them', async () => {
    await start('node1:1,node2:1');
    const detach = async (script) => {
      const result = await warm('--detach', '-np', '1', 'sh', '-c', script);
      expect(result).to.include({ status: 0, stderr: '' });
      expect(result.stdout).to.match(/^\d+\n$/);
      return result.stdout.trim();
    };
    const sleeper = await detach('echo asleep; exec sleep 600');
    const failing = await detach('echo out; echo err >&2; exit 7');
    const failed = await dvm('wait', failing);
    expect(failed.status).to.equal(7);
    expect(failed.stderr).to.match(new RegExp(`^job ${failing}: rank 0 on node2 .* exited with code 7`));
    expect(site.read(`mpirun-${failing}.out`)).to.equal('out\n');
    expect(site.read(`mpirun-${failing}.err`)).to.match(/^err\nmpirun: rank 0 on node2/);

    const { jobs, recent } = await status();
    expect(jobs.map(({ id, state, hosts }) => [id, state, hosts])).to.eql([[+sleeper, 'running', ['node1']]]);
    expect(recent.map((job) => [job.id, job.status])).to.eql([[+failing, 7]]);
    expect((await dvm('status')).stdout)
      .to.contain('2 hosts up: node[1-2] (1 free slot)')
      .and.contain(`job ${sleeper}: sh -c`);

    expect((await dvm('cancel', sleeper)).status).to.equal(0);
    expect((await dvm('wait', sleeper, failing)).status).to.equal(143);
    expect((await dvm('wait', '99')).stderr).to.contain('has no job 99');
  });
}
