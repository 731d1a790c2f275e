import { expect } from 'chai';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { useCluster } from '../support/cluster.js';
import {
  checkCleanAfterEach,
  daemonPid,
  hostList,
  ranks,
  signalOn,
  startJob,
  statusField,
  UP,
} from '../support/job.js';
import { eventually, MPIRUN } from '../support/run.js';

const HOSTS = ['-H', 'head,node1,node2', '--mca', 'routed_radix', '1'];

describe('faults of ranks', () => {
  const cluster = useCluster(3);
  checkCleanAfterEach(cluster);

  const faults = [
    ['exits non-zero', 'init; exit 7', 7, 'exited with code 7'],
    ['crashes', 'init; kill -SEGV $$', 139, 'was killed by signal 11 (SIGSEGV)'],
    ['dies of a real-time signal', 'kill -35 $$', 163, 'was killed by signal 35 (SIGRTMIN+1)'],
    ['is killed', 'kill -KILL $$', 137, 'was killed by signal 9 (SIGKILL)'],
    ['aborts', 'init; abort 42', 42, 'aborted with code 42'],
    ['exits without finalizing', 'init; exit 0', 1, 'exited without calling finalize'],
    [
      'exits without initializing',
      'exit 0',
      1,
      'exited without initializing, while other ranks wait for it in a barrier',
    ],
    [
      'finalizes too early',
      'init; finalize; exit 0',
      1,
      'exited after finalizing, while other ranks wait for it in a barrier',
    ],
  ];
  for (const [name, fault, status, verdict] of faults) {
    it(`ends the job and names the rank that ${name}, after its last words`, async () => {
      for (const [rank, host] of [
        [0, 'head'],
        [2, 'node2'],
      ]) {
        const script = `ulimit -c 0; if [ $rank = ${rank} ]; then printf "last words $$"; ${fault}; fi; init; barrier`;
        const result = await startJob(cluster, [...HOSTS, ...ranks(script)], { redirect: '2>&1' }).done;
        const [, pid] = /^last words (\d+)\n/.exec(result.stdout);
        expect(result.stdout).to.contain(`\nmpirun: rank ${rank} on ${host} (pid ${pid}) ${verdict}\n`);
        expect(result.stdout).to.contain(
          '2 other ranks were stopped; all 3 hosts confirmed that they are clean',
        );
        expect(result.status).to.equal(status);
      }
    });
  }

  it('keeps a line that C printed, unflushed, before it crashed', async () => {
    execFileSync('cc', ['-x', 'c', '-o', `${cluster.home}/crash`, '-'], {
      input: '#include <stdio.h>\nint main(void) { printf("step %d\\n", 1); __builtin_trap(); }',
    });
    expect((await cluster.mpirun(['-H', 'node1', '-np', '1', './crash'])).stdout).to.equal('step 1\n');
  });

  it("says when the kernel's OOM killer did it", async () => {
    // A cgroup of our own, within the limits that we run under. Version 2 allows one only beside ours.
    const ours = readFileSync('/proc/self/cgroup', 'utf8');
    const v1 = /:memory:(.*)/.exec(ours)?.[1];
    const parent = v1 ? `memory${v1}` : dirname(/^0::(.*)/m.exec(ours)[1]);
    const group = `/sys/fs/cgroup/${parent}/orte-ts-test-${cluster.name}`;
    mkdirSync(group);
    try {
      writeFileSync(`${group}/${v1 ? 'memory.limit_in_bytes' : 'memory.max'}`, '30M');
      const job = startJob(cluster, [
        ...HOSTS,
        ...ranks(
          `${UP}; [ $rank = 2 ] || exec sleep 600; until [ -e go ]; do sleep 0.05; done; exec tail /dev/zero`,
        ),
      ]);
      const { pid } = (await job.ranksUp(3))[2];
      // A host has no cgroup mount of its own, so the rank is moved by the pid that it has out here.
      writeFileSync(`${group}/cgroup.procs`, `${cluster.outerPid('node2', pid)}`);
      writeFileSync(`${cluster.home}/go`, '');
      const { status, stderr } = await job.done;
      expect(stderr).to.match(/^mpirun: rank 2 on node2 .*SIGKILL.*\n.*OOM killer/);
      expect(status).to.equal(137);
    } finally {
      await eventually(() => !readFileSync(`${group}/cgroup.procs`).length, 'an empty cgroup');
      rmdirSync(group);
    }
  });

  it("removes the segment that libfabric names after a killed rank's pid", async () => {
    expect(
      (await cluster.mpirun([...HOSTS, ...ranks('touch /dev/shm/$$:$UID:0; init; barrier; kill -KILL $$')]))
        .status,
    ).to.equal(137);
  });

  it('reports 48 ranks that crash at once in a few lines', async () => {
    const { status, stderr } = await cluster.mpirun([
      ...hostList(cluster, 3, 16),
      ...ranks(`ulimit -c 0; trap '' TERM; init; barrier; kill -SEGV $$`),
    ]);
    expect(stderr.trimEnd().split('\n').length).to.be.below(5);
    const counts = [...stderr.matchAll(/(\d+) other ranks? (failed too|w\w+ stopped)/g)].map(
      ([, count]) => +count,
    );
    expect([status, counts.reduce((sum, count) => sum + count)]).to.eql([139, 47]);
  });

  it("lets a successful job's descendants finish, and keeps their output", async () => {
    const { status, lines, stderr } = await cluster.mpirun([
      ...HOSTS,
      '--grace',
      '600',
      ...ranks(`setsid sh -c '(sleep 0.5; echo late) &'`),
    ]);
    expect({ status, lines, stderr }).to.eql({ status: 0, lines: ['late', 'late', 'late'], stderr: '' });
  });

  it('ends and names descendants that outlast the grace period', async () => {
    const { status, stderr } = await cluster.mpirun([
      ...HOSTS,
      '--grace',
      '1',
      ...ranks(`setsid sh -c 'env -i sleep 600 &'; sleep 600 &`),
    ]);
    expect(stderr)
      .to.match(/^mpirun: killed 6 processes that the ranks left running/)
      .and.match(/sleep \(pid \d+\) on node2/);
    expect(status).to.equal(0);
  });

  it('ends detached descendants without a wait when the job has failed', async () => {
    const script = `setsid sh -c 'sleep 600 &'; init; barrier; [ $rank = 1 ] && exit 3; exec sleep 600`;
    expect((await cluster.mpirun([...HOSTS, '--grace', '600', ...ranks(script)])).status).to.equal(3);
  });

  it('leaves descendants under --keep-descendants', async () => {
    const { status, lines } = await cluster.mpirun([
      ...HOSTS,
      '--keep-descendants',
      ...ranks('setsid sleep 600 & echo $HOSTNAME $!'),
    ]);
    expect([status, lines.length]).to.eql([0, 3]);
    for (const [host, pid] of lines.map((line) => line.split(' ')))
      await signalOn(cluster, host, 'KILL', pid);
    await cluster.becomesClean();
  });

  it('stops quietly when the reader goes away', async () => {
    expect(await startJob(cluster, [...HOSTS, 'yes'], { redirect: '| head -1' }).done).to.include({
      status: 141,
      stdout: 'y\n',
      stderr: '',
    });
  });

  it('holds bounded memory for a slow reader, and loses nothing', async () => {
    const script = `init; barrier; finalize; touch writing; yes 0123456789012345678901234567890123456789012345678 | head -c 100000000`;
    const job = startJob(cluster, [...HOSTS, '--no-pty', ...ranks(script)], {
      redirect: '| (until [ -e read ]; do sleep 0.05; done; wc -lc)',
    });
    await eventually(() => existsSync(`${cluster.home}/writing`), 'the ranks');
    await sleep(2000);
    for (const [host, pid] of [
      ['head', await job.hnpPid()],
      ['node1', await daemonPid(cluster, 'node1')],
    ]) {
      expect(Number(await statusField(cluster, host, pid, 'VmHWM')), host).to.be.below(120_000);
    }
    writeFileSync(`${cluster.home}/read`, '');
    const { status, stdout } = await job.done;
    expect([status, ...stdout.trim().split(/\s+/)]).to.eql([0, '6000000', '300000000']);
  });

  it('never hangs in 200 launches of 64 ranks', async function () {
    this.timeout(300_000);
    const loop = 'for i in $(seq 200); do timeout -s KILL 30 "$0" -np 64 /bin/true || exit; done';
    expect(await cluster.run('head', ['sh', '-c', loop, MPIRUN], { timeout: 300_000 })).to.include({
      status: 0,
      stderr: '',
    });
  });
});
