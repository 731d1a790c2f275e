// Hosts that other users, other jobs and other launchers use too.

import { expect } from 'chai';
import { writeFileSync } from 'node:fs';
import { useCluster } from '../support/cluster.js';
import { checkCleanAfterEach, ortePs, ranks, signalOn, SLEEPERS, startJob, UP } from '../support/job.js';
import { needs } from '../support/needs.js';
import { compileC, eventually, MPIRUN, ROOT } from '../support/run.js';

const AS_NOBODY = ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'];

/** Makes a segment of each kind, maps the file that its argument names, says `up`, and ends at the end of stdin. */
const SEGMENTS = `#include <fcntl.h>
  #include <semaphore.h>
  #include <stdio.h>
  #include <sys/mman.h>
  #include <sys/shm.h>
  #include <unistd.h>
  static void map(const char *path) {
    int fd = open(path, O_RDWR | O_CREAT, 0600);
    if (ftruncate(fd, 4096) || mmap(0, 4096, PROT_WRITE, MAP_SHARED, fd, 0) == MAP_FAILED) _exit(9);
    close(fd);
  }
  int main(int argc, char **argv) {
    map("/dev/shm/mapped");
    if (argc > 1) map(argv[1]);
    if (shm_open("/opened", O_RDWR | O_CREAT, 0600) < 0 || !sem_open("/named", O_CREAT, 0600, 0)) return 9;
    if (shmat(shmget(IPC_PRIVATE, 4096, 0600), 0, 0) == (void *)-1) return 9;
    printf("up 0 host %d %d\\n", getpid(), getppid());
    return getchar() == EOF ? 0 : 9;
  }`;

describe('on a shared host', () => {
  const cluster = useCluster(2);
  needs('openmpi', 'strace');
  checkCleanAfterEach(cluster);
  const sh = async (host, script, ...args) =>
    (await cluster.run(host, ['sh', '-c', script, ...args], { cwd: '/' })).stdout;

  it('signals nobody else after a spawn that could start none of its ranks', async () => {
    const spawn = (count, program) =>
      `printf '%s\\n' mcmd=spawn nprocs=${count} execname=${program} totspawns=1 endcmd >&3; read -r -u 3 reply`;
    const trace = `${cluster.home}/kills`;
    const script = `init; ${spawn(64, 'no-such-program')}; ${spawn(1, 'true')}; exit 3`;
    const traced = [
      'strace',
      '-f',
      '-qq',
      '-o',
      trace,
      '-e',
      'trace=kill,clone,clone3,fork',
      '-e',
      'signal=none',
    ];
    const { status } = await cluster.run('head', [
      ...traced,
      MPIRUN,
      '--oversubscribe',
      '-np',
      '1',
      ...ranks(script),
    ]);
    const calls = await sh('head', 'cat "$0"', trace);
    const created = new Set([...calls.matchAll(/clone.* = (\d+)$/gm)].map(([, pid]) => pid));
    const targets = [...calls.matchAll(/kill\(-?(\d+),/g)].map(([, pid]) => pid);
    expect(targets).not.to.be.empty;
    expect([status, targets.filter((pid) => !created.has(pid))]).to.eql([3, []]);
  });

  it("never opens Node's debugger, whenever SIGUSR1 comes and whoever it reaches", async () => {
    writeFileSync(`${cluster.home}/idle.js`, 'console.log("up"); setInterval(() => {}, 1000)');
    // The login waits, since the signal would rightly kill a rank that has not set its trap yet.
    writeFileSync(`${cluster.home}/.bashrc`, ': >logged-in; until [ -e go ]; do sleep 0.01; done');
    // To mpirun's Node as well, as Slurm would, from the first moment.
    const script = `trap '' USR1; "$0" -H head,node1 sh -c 'trap "" USR1; exec node idle.js' >said & mpirun=$!
      until [ -e logged-in ]; do
        for pid in $mpirun $(pgrep -P $mpirun); do [ $pid = $mpirun -o $(readlink /proc/$pid/exe) = $1 ] && kill -USR1 $pid; done
      done
      while grep -q '^ShdPnd:.*[1-9a-f]' /proc/$mpirun/status; do :; done
      : >.bashrc; : >go
      until [ $(grep -c up said) = 2 ]; do kill -0 $mpirun || exit; done
      kill -USR1 $mpirun; sleep 0.5; ss -Hltn sport = 9229; ssh node1 ss -Hltn sport = 9229; kill $mpirun; wait $mpirun`;
    writeFileSync(`${cluster.home}/said`, '');
    const { status, stdout, stderr } = await cluster.run('head', [
      'bash',
      '-c',
      script,
      MPIRUN,
      process.execPath,
    ]);
    expect(stderr).to.contain('Starting inspector on ff02::1:0 failed').and.not.contain('Debugger listening');
    expect([status, stdout]).to.eql([143, '']);
  });

  it("takes no notice of another user's file that is named like a rank's segment", async () => {
    const script = `${AS_NOBODY.join(' ')} mkdir /dev/shm/$$:$UID:0; ${AS_NOBODY.join(' ')} touch /dev/shm/$$:$UID:1; exit 3`;
    const { status, stderr } = await cluster.mpirun(['-np', '1', ...ranks(script)]);
    expect(await sh('head', 'rm -rv /dev/shm/*:*:*')).to.match(/:0'\n.*:1'\n/);
    expect([status, stderr]).to.eql([3, stderr.match(/^mpirun: rank 0 .* exited with code 3\n.*\n/)[0]]);
  });

  it('finds jobs, DVMs and what dead jobs left, where /tmp cannot be listed', async () => {
    const script = `cd /; export PATH="$0:$PATH"
      orte-dvm start >/dev/null && mpirun --dvm -np 1 echo warm && orte-ps | grep -c '^DVM' && orte-clean && orte-dvm stop`;
    await sh('head', 'chmod 1733 /tmp');
    const result = await cluster.run('head', [...AS_NOBODY, 'sh', '-c', script, `${ROOT}/bin`], { cwd: '/' });
    await sh('head', 'chmod 1777 /tmp');
    expect(result).to.include({ status: 0, stdout: 'warm\n1\n', stderr: '' });
  });

  it('names a limit on processes that leaves no room for us', async () => {
    const asStranger = [
      'setpriv',
      `--reuid=${40_000 + (process.pid % 20_000)}`,
      '--clear-groups',
      '--regid=65534',
    ];
    const { status, stderr } = await cluster.run(
      'head',
      [...asStranger, 'prlimit', '--nproc=8', MPIRUN, 'true'],
      { cwd: '/' },
    );
    expect(stderr).to.match(/^mpirun: the hard limit on processes and threads \(ulimit -u\) is 8/);
    expect(status).to.equal(1);
  });

  it("lets Open MPI's own launcher find its orted, with our bin/ first on PATH", async () => {
    writeFileSync(`${cluster.home}/.bashrc`, `export PATH=${ROOT}/bin:$PATH`);
    const { lines } = await cluster.run('head', ['mpirun.openmpi', '-H', 'node1,node2', 'hostname']);
    writeFileSync(`${cluster.home}/.bashrc`, '');
    expect(lines).to.eql(['node1', 'node2']);
    await sh('head', 'rm -rf /tmp/ompi.*');
    await cluster.becomesClean();
  });

  describe('shared memory', () => {
    let program;
    before(() => (program = compileC(SEGMENTS, `${cluster.home}/segments`, '-pthread')));
    const onNode = (...argv) =>
      startJob(cluster, ['-H', 'node1', '-np', '1', ...argv], {
        prelude: 'rm -f held; mkfifo held; exec 3<>held',
        redirect: '<held',
      });
    const left = () => sh('node1', 'ls /dev/shm; tail -n +2 /proc/sysvipc/shm | wc -l');
    const removeAll = () => sh('node1', 'rm /dev/shm/*; ipcrm -a');

    for (const [how, end] of Object.entries({
      'Ctrl-C': (job) => job.signal('INT'),
      'a rank that is killed': (_, pid) => signalOn(cluster, 'node1', 'KILL', pid),
    })) {
      it(`of any library goes after ${how}, and the user's data stays`, async () => {
        await sh('node1', 'touch /dev/shm/dataset');
        const job = onNode('sh', '-c', 'echo results >/dev/shm/written; exec "$0" /dev/shm/dataset', program);
        await end(job, (await job.ranksUp(1))[0].pid);
        await job.done;
        expect(await left()).to.equal('dataset\nwritten\n0\n');
        await removeAll();
      });
    }

    it('goes after SIGKILL of mpirun', async () => {
      const job = onNode('sh', '-c', '"$0"; true', program);
      await job.ranksUp(1);
      await job.signal('KILL');
      await eventually(async () => (await left()) === '0\n', 'the segments to go');
      await cluster.becomesClean();
    });

    it('stays after success, since a program may leave it for the next', async () => {
      await cluster.mpirun(['-H', 'node1', '-np', '1', program]);
      expect(await left()).to.equal('mapped\nopened\nsem.named\n1\n');
      await removeAll();
    });

    it('stays if another job made it meanwhile', async () => {
      const bystander = startJob(cluster, ['-H', 'node1', '-np', '1', ...SLEEPERS]);
      await bystander.ranksUp(1);
      await cluster.mpirun(['-H', 'node1', '-np', '1', program]);
      await bystander.signal('INT');
      await bystander.done;
      expect(await left()).to.equal('mapped\nopened\nsem.named\n1\n');
      await removeAll();
    });
  });

  it('keeps a job within reach of orte-ps when its directory in /tmp is removed', async () => {
    const job = startJob(cluster, ['-H', 'node1', '-np', '1', ...ranks(`${UP}; exec sleep 600`)]);
    await job.ranksUp(1);
    await eventually(async () => (await ortePs(cluster)).length, 'the control socket');
    await sh('head', 'rm -r /tmp/orte-ts.*');
    expect((await ortePs(cluster)).map(({ pid }) => pid)).to.eql([await job.pid()]);
    await job.signal('TERM');
    await job.done;
  });
});
