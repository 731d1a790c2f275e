import { expect } from 'chai';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { useCluster } from '../support/cluster.js';
import {
  checkCleanAfterEach,
  daemonPid,
  ranks,
  signalOn,
  SLEEPERS,
  startJob,
  statusField,
  UP,
} from '../support/job.js';
import { ROOT } from '../support/run.js';

describe('orte-clean', () => {
  const cluster = useCluster(2);
  checkCleanAfterEach(cluster);
  const orteClean = (host, ...args) => cluster.run(host, [`${ROOT}/bin/orte-clean`, ...args]);

  /** Kills mpirun, the daemons and the shepherds as if at one instant: none of them gets to act. */
  async function wreckJob(extraArgs = []) {
    const script = `setsid sh -c 'sh -c "env -i sleep 600; true" &'; ln -s ${cluster.home}/precious $ORTE_SHM_DIR/link; ${UP}; exec sleep 600`;
    const job = startJob(cluster, ['-H', 'node1,node2', ...extraArgs, ...ranks(script)]);
    const victims = [];
    for (const { host, shepherd } of await job.ranksUp(2)) {
      victims.push([
        host,
        await daemonPid(cluster, host),
        await statusField(cluster, host, shepherd, 'PPid'),
        shepherd,
      ]);
    }
    for (const [host, ...pids] of victims) await signalOn(cluster, host, 'STOP', ...pids);
    await job.signal('KILL');
    for (const [host, ...pids] of victims) await signalOn(cluster, host, 'KILL', ...pids.reverse());
    await job.done;
  }

  before(() => {
    mkdirSync(`${cluster.home}/precious`);
    writeFileSync(`${cluster.home}/precious/data`, 'keep');
  });

  it("removes a dead job's processes and files, here and on other hosts, and follows no link", async () => {
    await wreckJob();
    const dryRun = await orteClean('node1', '--dry-run');
    expect(dryRun.stdout)
      .to.match(/would remove the process sleep \(pid \d+\)/)
      .and.match(/would remove \/dev\/shm\/orte-ts\./);
    expect(cluster.leftovers()).to.match(/node1: process \d+ sleep 600/);

    expect(await orteClean('node1')).to.include({
      status: 0,
      stdout: 'removed what dead jobs left: 2 processes, 2 paths\n',
    });
    expect(cluster.leftovers()).to.contain('node2').and.not.contain('node1:');
    const remote = await orteClean('head', '-v', '-H', 'nowhere,node2');
    expect(remote.stdout).to.match(/^node2: removed the process sleep/m);
    expect(remote.stderr).to.match(/^orte-clean: nowhere: not cleaned/);
    expect([remote.status, existsSync(`${cluster.home}/precious/data`)]).to.eql([1, true]);
    await cluster.becomesClean();
  });

  it('finds the files of a job that had its own TMPDIR', async () => {
    for (const node of cluster.nodes) await cluster.run(node, ['mkdir', '/tmp/elsewhere']);
    await wreckJob(['-x', 'TMPDIR=/tmp/elsewhere']);
    expect((await orteClean('head', '-H', 'node1,node2')).status).to.equal(0);
    for (const node of cluster.nodes)
      expect((await cluster.run(node, ['rmdir', '/tmp/elsewhere'])).stderr).to.equal('');
    await cluster.becomesClean();
  });

  it("leaves live jobs, other users' files, links, and other programs called orted", async () => {
    const job = startJob(cluster, ['-H', 'node1', '-np', '1', ...SLEEPERS]);
    await job.ranksUp(1);
    const plant = `cp /bin/sleep /tmp/orted; /tmp/orted 600 >/dev/null 2>&1 & echo $!
      mkdir -m 700 /tmp/orte-ts.0.theirs; touch -d yesterday /tmp/orte-ts.0.theirs; chown 65534 /tmp/orte-ts.0.theirs
      ln -s ${cluster.home}/precious /tmp/orte-ts.1.link`;
    const namesake = (await cluster.run('node1', ['sh', '-c', plant])).stdout.trim();
    const before = cluster.leftovers().match(/^node1.*/gm);
    const { stdout } = await orteClean('node1', '-d');
    expect(stdout)
      .to.match(/left alone \/tmp\/orte-ts\..*its job is alive/)
      .and.contain('no dead job has left anything');
    expect(cluster.leftovers().match(/^node1.*/gm)).to.eql(before);
    await cluster.run('node1', [
      'sh',
      '-c',
      `kill ${namesake}; rm -r /tmp/orted /tmp/orte-ts.0.theirs /tmp/orte-ts.1.link`,
    ]);
    await job.signal('TERM');
    expect((await job.done).status).to.equal(143);
  });
});
