import { expect } from 'chai';
import { createHash, randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { useCluster } from '../support/cluster.js';
import {
  checkCleanAfterEach,
  daemonPid,
  hostList,
  ranks,
  SLEEPERS,
  startJob,
  statusField,
} from '../support/job.js';
import { compileC, MPIRUN, ROOT } from '../support/run.js';

describe('launching on several hosts', () => {
  const cluster = useCluster(7);
  checkCleanAfterEach(cluster);
  const radix = (count) => ['--mca', 'routed_radix', `${count}`];

  for (const [hosts, width] of [
    [1, 2],
    [2, 2],
    [3, 2],
    [6, 2],
    [7, 2],
    [4, 1],
    [7, 64],
  ]) {
    it(`runs a barrier on ${hosts} hosts with radix ${width}`, async () => {
      const script = 'init; barrier; finalize; echo $rank $HOSTNAME ${SSH_CONNECTION%% *}';
      const { status, lines } = await cluster.mpirun([
        ...hostList(cluster, hosts),
        ...radix(width),
        ...ranks(script),
      ]);
      const parentOf = (rank) => (rank < width ? '10.77.0.1' : `10.77.1.${Math.floor(rank / width)}`);
      expect(lines).to.eql(
        cluster.nodes.slice(0, hosts).map((node, rank) => `${rank} ${node} ${parentOf(rank)}`),
      );
      expect(status).to.equal(0);
    });
  }

  it('relays through a daemon that has no ranks', async () => {
    const args = [
      '-H',
      'node1,node2',
      ...radix(1),
      '-np',
      '1',
      'true',
      ':',
      '-np',
      '1',
      ...ranks('echo $HOSTNAME'),
    ];
    expect((await cluster.mpirun(args)).stdout).to.equal('node2\n');
    writeFileSync(`${cluster.home}/ranks`, 'rank 0=node3 slot=0\n');
    const far = await cluster.mpirun(
      [...hostList(cluster, 3), ...radix(1), '-rf', 'ranks', ...ranks('init; barrier; finalize; cat')],
      { input: 'hi' },
    );
    expect(far).to.include({ status: 0, stdout: 'hi' });
  });

  it('works when port 22 is the only one open', async () => {
    const rules =
      'table inet only22 { chain in { type filter hook input priority 0; iif != lo tcp dport != 22 tcp flags & (syn|ack) == syn drop; }; }';
    const everyHost = (argv) =>
      Promise.all(
        ['head', 'node1', 'node2', 'node3'].map(async (host) => (await cluster.run(host, argv)).status),
      );
    expect(await everyHost(['nft', rules])).to.eql([0, 0, 0, 0]);
    const { status } = await cluster.mpirun([
      ...hostList(cluster, 3, 2),
      ...radix(2),
      ...ranks('init; barrier; finalize'),
    ]);
    await everyHost(['nft', 'delete table inet only22']);
    expect(status).to.equal(0);
  });

  it('gives two names for one machine one daemon', async () => {
    const { lines } = await cluster.mpirun([
      '-H',
      'node1,10.77.1.1,head,10.77.0.1',
      ...ranks('echo $HOSTNAME $OMPI_COMM_WORLD_LOCAL_SIZE'),
    ]);
    expect(lines).to.eql(['head 2', 'head 2', 'node1 2', 'node1 2']);
  });

  it("forwards the caller's environment, less what belongs to its host", async () => {
    const env = {
      PLAIN: 'a "b" $c',
      DISPLAY: ':1',
      CUDA_VISIBLE_DEVICES: '3',
      XDG_RUNTIME_DIR: '/x',
      TMPDIR: '/dev/shm',
    };
    const script = `echo $HOSTNAME "$PLAIN" $DISPLAY $CUDA_VISIBLE_DEVICES $XDG_RUNTIME_DIR $TMPDIR $OMPI_MCA_pml`;
    const { lines } = await cluster.mpirun(['-H', 'head,node1', '--mca', 'pml', 'ob1', ...ranks(script)], {
      env,
    });
    expect(lines).to.eql(['head a "b" $c :1 3 /x /dev/shm ob1', 'node1 a "b" $c 3 /dev/shm ob1']);
  });

  it("lets a host keep its own value where that is the host's to set, and checks that ours holds there", async () => {
    const agent = `${cluster.home}/pod-agent`;
    const own = 'POD_IP=pod.$1 WHO=$1 OMP_NUM_THREADS=1 ${OWN_GPU:+CUDA_VISIBLE_DEVICES=7}';
    writeFileSync(agent, `#!/bin/sh\n[ $1 = node2 ] && OWN_GPU=1\nexec ssh $1 env ${own} $2\n`, {
      mode: 0o755,
    });
    await cluster.run('node1', ['mkdir', '/tmp/mine']);
    const env = {
      POD_IP: 'launcher',
      POD_NAME: 'launcher',
      WHO: 'head',
      OMP_NUM_THREADS: '4',
      TEMP: '300',
      CUDA_VISIBLE_DEVICES: '2,3',
      TMPDIR: '/tmp/mine',
    };
    const show = ranks(
      `echo $HOSTNAME ${Object.keys(env)
        .map((name) => `\${${name}--}`)
        .join(' ')}`,
    );
    const { lines } = await cluster.mpirun(
      [...hostList(cluster, 2), '--mca', 'plm_rsh_agent', agent, ...show],
      { env },
    );
    await cluster.run('node1', ['rmdir', '/tmp/mine']);
    expect(lines).to.eql([
      'node1 pod.node1 - node1 4 300 2,3 /tmp/mine',
      'node2 pod.node2 - node2 4 300 7 -',
    ]);
    const scheduled = { CUDA_VISIBLE_DEVICES: '2,3', SLURM_JOB_GPUS: '2,3' };
    expect(
      (
        await cluster.mpirun(['-H', 'node1', '-np', '1', ...ranks('echo ${CUDA_VISIBLE_DEVICES--}')], {
          env: scheduled,
        })
      ).stdout,
    ).to.equal('-\n');
  });

  it("gives every rank the caller's umask and higher limits, and all the locked memory that it may have", async () => {
    const show = 'echo $(umask) $(ulimit -Ss) $([ $(ulimit -Sl) = $(ulimit -Hl) ] && echo locked)';
    const script = `umask 077; ulimit -Ss unlimited; ulimit -Sl 64; "$0" "$@" sh -c '${show}'`;
    const dvm = (...args) => cluster.run('head', [`${ROOT}/bin/orte-dvm`, ...args]);
    await dvm('start', '-H', 'head,node1');
    for (const options of [['-H', 'head,node1'], ['--dvm']]) {
      const { lines } = await cluster.run('head', ['bash', '-c', script, MPIRUN, ...options]);
      expect(lines, options[0]).to.eql(Array(2).fill('0077 unlimited locked'));
    }
    await dvm('stop');
  });

  it("is not upset by libraries that the caller or a host's login has for the ranks", async () => {
    const LD_LIBRARY_PATH = `${cluster.home}/old`;
    mkdirSync(LD_LIBRARY_PATH);
    for (const name of ['libstdc++.so.6', 'libcrypto.so.3'])
      compileC('', `${LD_LIBRARY_PATH}/${name}`, '-shared');
    writeFileSync(`${cluster.home}/.bashrc`, `export LD_LIBRARY_PATH=${LD_LIBRARY_PATH}`);
    const args = [
      ...hostList(cluster, 2),
      ...radix(1),
      '--mca',
      'plm_rsh_agent',
      'ssh',
      '/usr/bin/printenv',
      'LD_LIBRARY_PATH',
    ];
    const result = await cluster.mpirun(args, { env: { LD_LIBRARY_PATH, PATH: '/nowhere' } });
    rmSync(`${cluster.home}/.bashrc`);
    expect(result).to.deep.include({ stderr: '', lines: [LD_LIBRARY_PATH, LD_LIBRARY_PATH] });
  });

  it('keeps values off every command line and out of the trace, and calls the daemon orted', async () => {
    const job = startJob(cluster, ['-H', 'node1', '-np', '1', '-d', '-x', 'KEY', ...SLEEPERS], {
      env: { KEY: 'hunter2' },
    });
    await job.ranksUp(1);
    expect((await cluster.run('node1', ['ps', 'axww'])).stdout).not.to.contain('hunter2');
    expect(await statusField(cluster, 'node1', await daemonPid(cluster, 'node1'), 'Name')).to.equal('orted');
    await job.signal('TERM');
    expect((await job.done).stderr)
      .to.contain('add_local_procs')
      .and.not.contain('hunter2');
  });

  it("keeps a host's own limits where they are higher", async () => {
    const login = await cluster.run('head', ['ssh', 'node1', 'ulimit -Sn; ulimit -Ss']);
    const job = await cluster.run('head', [
      'bash',
      '-c',
      `ulimit -Sn 99; "$0" -H node1 -np 1 sh -c 'ulimit -Sn; ulimit -Ss'`,
      MPIRUN,
    ]);
    expect(job.stdout)
      .to.equal(login.stdout)
      .and.match(/^\d+\n/);
  });

  it('carries stdin and output byte for byte down and up the tree', async () => {
    const input = randomBytes(5_000_000);
    const { stdout } = await cluster.mpirun([...hostList(cluster, 3), ...radix(1), '--stdin', '2', 'cat'], {
      input,
      encoding: 'latin1',
    });
    const md5 = (bytes) => createHash('md5').update(bytes).digest('hex');
    expect(md5(Buffer.from(stdout, 'latin1'))).to.equal(md5(input));
  });

  it('falls back to pipes when ptys run out', async () => {
    const script =
      'mount -t devpts -o newinstance,max=3,ptmxmode=666 devpts /dev/pts; mount --bind /dev/pts/ptmx /dev/ptmx; exec "$@"';
    const rank = ranks('init; barrier; finalize; test -t 1 && echo pty || echo pipe');
    const { lines } = await cluster.run('head', [
      'unshare',
      '--mount',
      'sh',
      '-ec',
      script,
      'sh',
      MPIRUN,
      '-np',
      '5',
      ...rank,
    ]);
    expect(lines).to.eql(['pipe', 'pipe', 'pty', 'pty', 'pty']);
  });

  for (const hosts of ['head:2,node1:2', 'node2:2,head:2']) {
    it(`gives --torch-env a master that every rank of ${hosts} reaches`, async () => {
      writeFileSync(`${cluster.home}/meet.cjs`, readFileSync(new URL('meet.cjs', import.meta.url)));
      const { lines, status } = await cluster.mpirun(['-H', hosts, '--torch-env', 'node', 'meet.cjs']);
      expect(lines).to.eql(['0 0 4 2 0', '1 1 4 2 0', '2 0 4 2 1', '3 1 4 2 1']);
      expect(status).to.equal(0);
    });
  }

  it('restarts on the daemons that are up', async () => {
    const script =
      'echo $HOSTNAME $SSH_CONNECTION; init; barrier; finalize; [ $ORTE_RESTART_COUNT$rank != 01 ]';
    const { status, lines } = await cluster.mpirun([
      ...hostList(cluster, 3),
      ...radix(2),
      '--max-restarts',
      '1',
      ...ranks(script),
    ]);
    expect([status, lines.length, new Set(lines).size]).to.eql([0, 6, 3]);
  });
});
