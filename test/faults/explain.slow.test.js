import { expect } from 'chai';
import { readFileSync } from 'node:fs';
import { useCluster } from '../support/cluster.js';
import { checkCleanAfterEach, hostList, ortePs, ranks, startJob, UP } from '../support/job.js';
import { needs } from '../support/needs.js';
import { eventually, ROOT } from '../support/run.js';

const STUCK = ranks(`init; ${UP}; [ $rank = 3 ] && exec sleep 600; barrier`);
const WHERE = 'waiting in barrier 1: ranks 0-2,4-5 on node[1-3]; not arrived: rank 3 on node2';

describe('explaining a job', () => {
  const cluster = useCluster(3);
  needs('gdb');
  checkCleanAfterEach(cluster);
  const hosts = () => [...hostList(cluster, 3, 2), '--mca', 'routed_radix', '2'];

  it('says at a timeout who waits for whom, with equal stacks merged', async () => {
    const { status, stderr } = await cluster.mpirun([
      ...hosts(),
      '--timeout',
      '5',
      '--get-stack-traces',
      ...STUCK,
    ]);
    expect(stderr)
      .to.match(/^mpirun: the job timed out after 5 s\n/)
      .and.contain(WHERE);
    expect(stderr)
      .to.match(/stack of ranks 0-2,4-5 on node\[1-3\]:\n +#0 .*read/)
      .and.match(/stack of rank 3 on node2:\n +#0 .*sleep/);
    expect(status).to.equal(110);
  });

  it('says the same of a running job in orte-ps', async () => {
    const text = async () => (await cluster.run('head', [`${ROOT}/bin/orte-ps`])).stdout;
    expect(await text()).to.equal('no jobs are running\n');
    const job = startJob(cluster, [...hosts(), ...STUCK]);
    const up = await job.ranksUp(6);
    await eventually(async () => (await text()).includes(WHERE), 'orte-ps to show the barrier');
    const [report] = await ortePs(cluster, `${await job.pid()}`);
    expect(report.jobs[0].ranks.map(({ rank, host, pid }) => [rank, host, pid])).to.eql(
      up.map(({ rank, host, pid }) => [rank, host, pid]),
    );
    expect(report.jobs[0].collectives[0].missing).to.eql({ count: 1, ranks: 'rank 3', hosts: 'node2' });
    await job.signal('TERM');
    await job.done;
  });

  it("traces daemons in ORTE's format, in the order of events", async () => {
    const { stderr, stdout } = await cluster.mpirun([
      ...hostList(cluster, 1),
      '--debug-daemons',
      ...ranks('init; barrier; finalize'),
    ]);
    const name = (host, vpid) => `\\[${host}:\\d+\\] \\[\\[\\d+,0\\],${vpid}\\] `;
    const expected = [
      'Daemon \\[\\[\\d+,0\\],1\\] checking in as pid \\d+ on host node1',
      `${name('node1', 1)}orted: up and running - waiting for commands!`,
      `${name('head', 0)}node\\[1\\].name node1 daemon 1 arch \\w+`,
      `${name('head', 0)}orted_cmd: received add_local_procs`,
      `${name('head', 0)}orte:daemon:send_relay sending relay msg to 1`,
      `${name('node1', 1)}orte:daemon:send_relay - recipient list is empty!`,
      `${name('node1', 1)}orted_recv: received sync\\+nidmap from local proc \\[\\[\\d+,1\\],0\\]`,
      `${name('node1', 1)}orted_cmd: received collective data cmd`,
      `${name('node1', 1)}orted_cmd: received message_local_procs`,
    ];
    expect(stderr).to.match(new RegExp(expected.map((line) => `^${line}$`).join('[^]*'), 'm'));
    expect(stdout).to.equal('');
  });

  it('traces just the framework that was asked for', async () => {
    for (const name of ['plm', 'routed', 'grpcomm', 'odls', 'iof', 'rmaps', 'errmgr', 'pmix']) {
      const { stderr } = await cluster.mpirun([
        ...hostList(cluster, 1),
        '--mca',
        `${name}_base_verbose`,
        '10',
        ...ranks('init; barrier; finalize'),
      ]);
      expect(stderr, name).to.match(new RegExp(`^(\\[\\w+:\\d+\\] \\[\\[\\d+,0\\],\\d\\] ${name}: .*\n)+$`));
    }
  });

  it('writes a file for each daemon, and a timeline', async () => {
    const { stderr } = await cluster.mpirun([
      ...hosts(),
      '--debug-daemons-file',
      '--trace-file',
      'trace.json',
      'true',
    ]);
    expect(stderr).to.equal('');
    expect(readFileSync(`${cluster.home}/orted-node3.log`, 'utf8')).to.contain('received add_local_procs');
    const { traceEvents } = JSON.parse(readFileSync(`${cluster.home}/trace.json`, 'utf8'));
    const { pid } = traceEvents.find(({ ph, args }) => ph === 'M' && args.name === 'node3');
    const phases = traceEvents
      .filter((event) => event.ph === 'X' && event.pid === pid && event.dur >= 0)
      .map(({ name }) => name);
    expect(phases).to.eql([
      'launch daemon',
      'wait for other hosts',
      'start ranks',
      'run',
      'ranks ended',
      'teardown',
    ]);
  });

  it('lets no second user read from, join or abort a job', async () => {
    const job = startJob(cluster, [
      '-np',
      '1',
      ...ranks(`echo "$PMIX_NAMESPACE \${PMIX_SERVER_URI3##*:} $ORTE_SHM_DIR"; ${UP}; exec sleep 600`),
    ]);
    await job.ranksUp(1);
    await eventually(async () => (await ortePs(cluster)).length, 'the control socket');
    const [name, port, directory] = job.stdout.split(/\s/);
    const other = (argv) =>
      cluster.run('head', ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups', ...argv], {
        cwd: '/',
      });
    // Even with the job's name, which only its owner can read.
    const join = `exec 3<>/dev/tcp/127.0.0.1/${port}; echo "cmd=initack kvsname=${name} pmiid=0" >&3; read -r -u 3 reply && echo "$reply"`;
    expect((await other(['bash', '-c', `${join}; echo "cmd=abort exitcode=9" >&3`])).stdout).to.equal('');
    expect((await other(['sh', '-c', `ls ${directory} || ls /tmp/orte-ts.*/`])).stdout).to.equal('');
    expect((await cluster.run('head', ['bash', '-c', join])).stdout).to.contain('rc=0');
    await job.signal('TERM');
    expect((await job.done).status).to.equal(143);
  });
});
