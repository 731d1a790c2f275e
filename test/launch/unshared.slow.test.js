// Hosts that share no files with mpirun's. Each host of a test cluster has a /tmp of its own.

import { expect } from 'chai';
import { readFileSync } from 'node:fs';
import { expectFailure, expectLines, useHosts } from '../plm/hosts.js';
import { useCluster } from '../support/cluster.js';
import { MPIRUN, ROOT } from '../support/run.js';

describe('on hosts with no shared file system', () => {
  const cluster = useCluster(3);
  const hosts = useHosts(cluster);
  /** Runs bash text on the head, in a directory that only it has. `run` is mpirun with a rank on each node. */
  const inOwnDirectory = (script) => {
    const start = `mkdir /tmp/work; cd /tmp/work; trap 'rm -rf /tmp/work' EXIT
      run() { "$0" -H node1:1,node2:1,node3:1 --mca routed_radix 2 "$@"; }`;
    return cluster.run('head', ['bash', '-c', `${start}\n${script}`, MPIRUN, `${ROOT}/bin/orte-dvm`]);
  };
  const onEach = (text) => cluster.nodes.map((node) => `${node} ${text}`);

  describe('preloading', () => {
    it('sends the program, files and directories, and starts the ranks beside them', async () => {
      const result = await inOwnDirectory(`umask 777; mkdir -p mesh/empty in deep/er; : >mesh/none
        printf 'echo $(hostname) $1 $(find . ! -name "caf*" | sort) $(cat caf* far deep/er/x; bin/tool)' >job; chmod 700 job
        mkdir bin; echo echo tool >bin/tool; chmod 700 bin/tool
        echo one >$'caf\\xe9 au lait'; echo two >in/far; echo three >real; ln -s ../../real deep/er/x
        run -s --preload-files $'caf\\xe9 au lait',mesh/ --preload-files ../work/in/far,./deep/er/x,bin/tool ./job arg`);
      const names =
        '. ./bin ./bin/tool ./deep ./deep/er ./deep/er/x ./far ./job ./mesh ./mesh/empty ./mesh/none';
      expectLines(result, onEach(`arg ${names} one two three tool`));
    });

    it('finds a program on PATH here, and one that is not sent where the caller would', async () => {
      hosts.script('shared', 'echo $(hostname) $(cat input)');
      const result = await inOwnDirectory(`echo sent >input; cp ${hosts.scratch}/shared own
        PATH=$PWD:$PATH run -s --preload-files input own && cd ${hosts.scratch} && run --preload-files /tmp/work/input ./shared`);
      expectLines(result, [...onEach('sent'), ...onEach('sent')].sort());
    });

    it('starts the ranks where -wdir says, and tells them where the files are', async () => {
      const script = `echo 'echo $(hostname) $PWD $(cat $ORTE_PRELOAD_DIR/input)' >job; chmod +x job; echo sent >input
        run -s --preload-files input -wdir /usr ./job`;
      expectLines(await inOwnDirectory(script), onEach('/usr sent'));
    });

    it('sends them again for a restart, and on a DVM', async () => {
      const script = `echo 'rm input && echo $(hostname) $ORTE_RESTART_COUNT | grep " 1"' >job; chmod +x job; : >input
        "$1" start -H node1,node2,node3 >/dev/null; run --dvm --max-restarts 1 -s --preload-files input ./job; "$1" stop`;
      expect((await inOwnDirectory(script)).lines).to.eql(onEach('1'));
    });

    it('sends them to a host that a spawn brings in', async () => {
      const spawn = 'mcmd=spawn nprocs=2 execname=./job totspawns=1 argcnt=1 arg1=child endcmd';
      const script = `cat >job <<'END'
#!/bin/bash
[ $1 ] && exec echo $(hostname) $(cat input)
printf '%s\\n' ${spawn} >&3; read -r -u 3 reply; echo $(hostname) $(cat input)
END
        chmod +x job; echo sent >input; run -np 1 -s --preload-files input ./job`;
      expectLines(await inOwnDirectory(script), onEach('sent'));
    });

    it('sends a large file once over each link, in bounded memory', async () => {
      const sent = 'cat /sys/class/net/eth0/statistics/tx_bytes';
      const peak = "awk '/VmHWM/ { print $2 * 1024 }' /proc/${ORTE_SHM_DIR##*.}/status";
      const { lines, stderr } =
        await inOwnDirectory(`head -c 200000000 /dev/urandom >big; cksum big; before=$(${sent})
        echo "cksum big; echo memory \\$(${peak.replace(/\$/g, '\\$&')})" >job
        "$0" -H head:1,node1:1,node2:1,node3:1 --mca routed_radix 1 --preload-files big,job sh job; echo sent $(($(${sent}) - before))`);
      const figures = (name) =>
        lines.filter((line) => line.startsWith(name)).map((line) => Number(line.split(' ')[1]));
      expect(
        lines.filter((line) => line.endsWith(' big')),
        stderr,
      ).to.eql(Array(5).fill(lines[0]));
      expect(figures('sent')[0]).to.be.within(200e6, 230e6);
      expect(figures('memory')).to.have.length(4);
      expect(Math.max(...figures('memory'))).to.be.below(190e6);
    });

    for (const [what, prepare, list, message] of [
      ['is missing', ':', 'none', /cannot preload \/tmp\/work\/none: no such file/],
      ['is a pipe', 'mkfifo pipe', 'pipe', /neither a file nor a directory/],
      ['holds itself', 'mkdir d; ln -s . d/loop', 'd', /d\/loop: it is a link to a directory that holds it/],
      [
        'would take the name of another',
        ': >passwd',
        'passwd,/etc/passwd',
        /work\/passwd is to be sent as passwd too/,
      ],
    ])
      it(`names a file that ${what}`, async () => {
        expectFailure(await inOwnDirectory(`${prepare}; run --preload-files ${list} echo ran`), message);
      });

    it('names a host that has no room', async () => {
      await hosts.mount('node2', '-t', 'tmpfs', '-o', 'size=1m', 'none', '/tmp');
      const { status, stderr } = await inOwnDirectory('truncate -s 50M big; run --preload-files big true');
      expect(stderr).to.match(
        /^mpirun: the job failed on node2: cannot store .*\/big: no space left.*\n.*--tmpdir/,
      );
      expect(status).to.equal(1);
    });

    it('leaves nothing when it is interrupted or killed half-way', async () => {
      for (const signal of ['TERM', 'KILL']) {
        const { stdout } =
          await inOwnDirectory(`truncate -s 100G big; "$0" -H node1,node2 --preload-files big true & mpirun=$!
          until ssh node1 'ls /tmp/orte-ts.*/files/big' &>/dev/null; do :; done; kill -${signal} $mpirun; wait $mpirun; echo $?`);
        expect(stdout).to.equal(signal === 'TERM' ? '143\n' : '137\n');
        await cluster.becomesClean();
      }
    });
  });

  it('starts ranks in the home directory where ours is missing, and says so once', async () => {
    const { status, lines, stderr } = await inOwnDirectory(
      `"$0" -H head:1,node1:2,node2:1 sh -c 'echo $(hostname) $PWD $(pwd -P)'`,
    );
    const inHome = (node) => `${node} ${cluster.home} ${cluster.home}`;
    expect([status, lines]).to.eql([
      0,
      ['head /tmp/work /tmp/work', ...['node1', 'node1', 'node2'].map(inHome)],
    ]);
    expect(stderr).to.equal(
      'mpirun: /tmp/work does not exist on node[1-2], so ranks there start in the home directory\n',
    );
  });

  it('does not do so for -wdir, and says how to send a program that is then missing', async () => {
    expectFailure(
      await inOwnDirectory('run -wdir /tmp/work true'),
      /the directory \/tmp\/work does not exist there/,
    );
    expectFailure(
      await inOwnDirectory('cp /bin/true job; run ./job'),
      /\.\/job was not found/,
      /--preload-binary/,
    );
  });

  it('says when the program is not the same file on all hosts, and not for mere copies', async () => {
    const program = readFileSync('/bin/true');
    const put = (node, bytes) =>
      cluster.run(node, ['sh', '-c', 'cat >/tmp/job; chmod +x /tmp/job'], { input: bytes });
    for (const node of cluster.nodes) {
      await put(node, program);
      hosts.later(() => hosts.must(node, ['rm', '/tmp/job']));
    }
    const run = () => cluster.mpirun(['-H', cluster.nodes.join(), '/tmp/job']);
    expectLines(await run(), []);
    // Another build of the same size has another build id.
    program[program.indexOf('GNU\0', program.indexOf('\x14\0\0\0\x03\0\0\0')) + 4] ^= 1;
    await put('node2', program);
    expect((await run()).stderr).to.match(
      /^mpirun: \/tmp\/job is not the same file on all hosts \(node2 \| node\[1,3\]\);.*\n$/,
    );
  });
});
