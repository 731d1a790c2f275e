// From a login to a daemon: shells and their noise, and hosts that lack this package or Node.js.

import { expect } from 'chai';
import {
  appendFileSync,
  chmodSync,
  chownSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { useCluster } from '../support/cluster.js';
import { needs } from '../support/needs.js';
import { MPIRUN, ROOT } from '../support/run.js';
import { NODE_PATHS, ownCaches, sendingFromHead } from './bare-hosts.js';
import { expectFailure, expectLines, oneOnEach, useHosts } from './hosts.js';

describe('starting the daemon after login', () => {
  const cluster = useCluster(3);
  const hosts = useHosts(cluster);
  const hostname = (names, ...options) => cluster.mpirun([...oneOnEach(names), ...options, 'hostname']);
  const cache = () => `${cluster.home}/.cache/orte-ts`;
  const daemonEntry = () => `daemon-${JSON.parse(readFileSync(`${ROOT}/dist/daemon/build.json`)).id}`;

  function setShell(shell) {
    const path = `${hosts.base}/etc_passwd`;
    hosts.write(path, readFileSync(path, 'utf8').replace(/^(root:.*:).*$/m, `$1${shell}`));
  }

  async function replaceNode(host, body) {
    const standIn = hosts.script(`node-${host}`, body);
    for (const path of NODE_PATHS) await hosts.mount(host, '--bind', standIn, path);
  }

  describe('with each login shell', () => {
    needs('shells');
    const NOISE = `echo Welcome; printf 'no newline \\033[1m orte-ts:'; sh -c 'echo oops >&2'\n`;
    const START_UP = {
      bash: '.bashrc',
      dash: '.profile',
      tcsh: '.cshrc',
      zsh: '.zshenv',
      fish: '.config/fish/config.fish',
    };

    for (const [shell, file] of Object.entries(START_UP)) {
      it(`keeps the noise of ${shell} out of the job, installed or not`, async () => {
        mkdirSync(`${cluster.home}/.config/fish`, { recursive: true });
        hosts.write(`${cluster.home}/${file}`, NOISE);
        setShell(`/usr/bin/${shell}`);
        await hosts.hideInstallation('node2');
        hosts.later(() =>
          Promise.all(['node1', 'node2'].map((node) => hosts.must(node, ['sh', '-c', 'rm -rf /tmp/fish*']))),
        );
        expectLines(await hostname('node1,node2'), ['node1', 'node2']);
      });
    }
  });

  it("survives start-up files that read stdin, leave a process or upset Node.js, and gives ranks the caller's umask", async () => {
    const held = `${hosts.scratch}/held`;
    hosts.write(held, '');
    hosts.write(
      `${cluster.home}/.bashrc`,
      `timeout 0.1 cat >/dev/null; umask 027; export NODE_OPTIONS=--bad
      head -c 3000000 /dev/zero; head -c 3000000 /dev/zero >&2
      while [ -e ${held} ]; do sleep 0.2; done &`,
    );
    await hosts.hideInstallation('node2');
    expectLines(await cluster.mpirun([...oneOnEach('node1,node2'), 'sh', '-c', 'umask']), ['0022', '0022']);
  });

  it('quotes a login that runs no command, or hangs', async () => {
    hosts.write(`${cluster.home}/.bashrc`, 'echo mounting /project; read');
    const hung = await hostname('node1', '--mca', 'plm_launch_timeout', '3');
    expectFailure(hung, /no answer for 3 s while waiting for the login shell/, /mounting \/project/);
    setShell('/usr/sbin/nologin');
    expectFailure(await hostname('node1'), /on node1/, /account is currently not available/);
  });

  it('sends the daemon to hosts that lack it, down the tree too, and replaces a damaged copy', async () => {
    for (const node of cluster.nodes) await hosts.hideInstallation(node);
    expectLines(await hostname('node1,node2,node3'), cluster.nodes);
    expect(readdirSync(cache())).to.eql([daemonEntry()]);
    expect(statSync(cache()).mode & 0o777).to.equal(0o700);
    const start = `${cache()}/${daemonEntry()}/start.cjs`;
    const { ino } = statSync(start);
    expectLines(await hostname('node1,node2,node3', '--mca', 'routed_radix', '1'), cluster.nodes);
    expect(statSync(start).ino).to.equal(ino);

    appendFileSync(start, 'process.exit(9)');
    expectLines(await hostname('node1'), ['node1']);
    expect(readFileSync(start)).to.eql(readFileSync(`${ROOT}/dist/daemon/start.cjs`));
  });

  it('lets several jobs fill one shared cache at once', async () => {
    for (const node of cluster.nodes) await hosts.hideInstallation(node);
    const results = await Promise.all(cluster.nodes.map((node) => hostname(node)));
    results.forEach((result, index) => expectLines(result, [cluster.nodes[index]]));
    expect(readdirSync(cache())).to.eql([daemonEntry()]);
  });

  it('sends Node.js once to hosts with none or an old one, and says so', async () => {
    await replaceNode('node1', 'exit 127');
    await replaceNode('node2', '[ "$1" = --version ] && echo v18.19.0');
    const first = await hostname('node1,node2,node3');
    expect(first).to.deep.include({ status: 0, lines: cluster.nodes });
    expect(first.stderr).to.match(
      /^mpirun: node\S+ ha(s|ve) no Node.js 20 or later; ours was copied to \S+\n$/,
    );
    expectLines(await hostname('node1,node2,node3'), cluster.nodes);
  });

  describe('on hosts with no Node.js and no shared cache', () => {
    const NOTICE = /^mpirun: node\[1-3\] have no Node.js 20 or later; ours was copied to .*\n$/;
    const nodeBytes = statSync(process.execPath).size;
    const launch = (...options) => sendingFromHead(cluster, () => hostname(cluster.nodes, ...options));

    beforeEach(async () => {
      hosts.write(`${cluster.home}/.bashrc`, ownCaches(hosts.scratch));
      hosts.later(() => rmSync(hosts.scratch, { recursive: true }));
      for (const node of cluster.nodes)
        for (const path of NODE_PATHS) await hosts.mount(node, '--bind', '/dev/null', path);
    });

    it('sends one copy and gives one notice, and later starts from the cache if it is intact', async () => {
      const first = await launch();
      expect(first.result).to.deep.include({ status: 0, lines: cluster.nodes });
      expect(first.result.stderr).to.match(NOTICE);
      expect(first.bytes).to.be.within(nodeBytes / 2, nodeBytes * 1.5);

      const [daemon] = readdirSync(`${hosts.scratch}/node1/orte-ts`).sort();
      writeFileSync(`${hosts.scratch}/node1/orte-ts/${daemon}/orted.cjs`, 'damage', { flag: 'r+' });
      const { result } = await launch('--mca', 'plm_base_verbose', '5');
      expect(result).to.deep.include({ status: 0, lines: cluster.nodes });
      expect(result.stderr.match(/node\d says: (lacks|has) .*/g)).to.have.length(3);
      expect(result.stderr).to.include(`node1 says: lacks ${daemon}`);
      expect(result.stderr.match(/started from its start-up snapshot/g)).to.have.length(4);
    });

    it('sends each its copy when they cannot log in to each other', async () => {
      for (const node of cluster.nodes)
        await hosts.mount(node, '--bind', '/dev/null', `${cluster.home}/.ssh/id_ed25519`);
      const { result, bytes } = await launch();
      expect(result).to.deep.include({ status: 0, lines: cluster.nodes });
      expect(result.stderr).to.match(NOTICE);
      expect(bytes).to.be.above(nodeBytes * 2);
    });
  });

  it('finds Node.js on PATH, or where plm_node_path says', async () => {
    const elsewhere = hosts.write(`${hosts.scratch}/node`, '');
    await hosts.mount('node1', '--bind', process.execPath, elsewhere);
    await replaceNode('node1', 'exit 127');
    expectLines(await hostname('node1', '--mca', 'plm_node_path', elsewhere), ['node1']);
    expectFailure(
      await hostname('node1', '--mca', 'plm_node_path', "/no/it's; x"),
      /plm_node_path/,
      /\/no\/it's; x: not found/,
    );
    hosts.write(`${cluster.home}/.bashrc`, `PATH=${hosts.scratch}:$PATH`);
    expectLines(await hostname('node1'), ['node1']);
    expect(existsSync(cache())).to.equal(false);
  });

  describe("with other systems' tools", () => {
    needs('guest');

    it("copes with bash or BusyBox as /bin/sh, and with BusyBox's tools", async () => {
      await hosts.must('node1', ['busybox', '--install', '-s', hosts.scratch]);
      hosts.write(`${cluster.home}/.bashrc`, `PATH=${hosts.scratch}:$PATH`);
      for (const [node, shell] of [
        ['node1', '/bin/bash'],
        ['node2', '/bin/busybox'],
      ]) {
        await hosts.mount(node, '--bind', shell, '/bin/sh');
        await hosts.hideInstallation(node);
        expectLines(await hostname(node), [node]);
        expectLines(await hostname(node), [node]);
        rmSync(cache(), { recursive: true });
      }
    });
  });

  it('names another architecture', async () => {
    await hosts.hideInstallation('node1');
    await hosts.mount('node1', '--bind', hosts.script('uname', 'echo s390x'), '/usr/bin/uname');
    expectFailure(await hostname('node1'), /on node1/, /architecture is s390x/);
  });

  describe('for a user with no home', () => {
    const uid = 40_000 + (process.pid % 20_000);
    const varTmp = `/var/tmp/orte-ts-cache-${uid}`;
    let asGuest;

    beforeEach(async () => {
      hosts.append(`${hosts.base}/etc_passwd`, `guest:*:${uid}:${uid}::/nonexistent:/bin/bash\n`);
      const key = hosts.newKey('guest');
      chownSync(key.path, uid, uid);
      const known = hosts.write(`${hosts.scratch}/known`, `* ${hosts.hostKeyLine()}`, 0o644);
      await hosts.sshd('node1', `AuthorizedKeysFile ${key.path}.pub`);
      await hosts.hideInstallation('node1');
      hosts.later(() => rmSync(varTmp, { recursive: true, force: true }));
      const args = [
        ...oneOnEach('node1'),
        '-wdir',
        '/',
        '--mca',
        'plm_rsh_args',
        `-p 2222 -i ${key.path} -o UserKnownHostsFile=${known}`,
      ];
      const setpriv = ['setpriv', `--reuid=${uid}`, `--regid=${uid}`, '--clear-groups'];
      asGuest = () =>
        cluster.run('head', [...setpriv, MPIRUN, ...args, 'id', '-un'], { env: { HOME: '/nonexistent' } });
    });

    it('caches in /var/tmp', async () => {
      expectLines(await asGuest(), ['guest']);
      expect(readdirSync(varTmp)).to.eql([daemonEntry()]);
    });

    it('makes a cache of its own, once, when another user has taken all the usual names', async () => {
      const spares = () => readdirSync('/var/tmp').filter((name) => name.startsWith(`orte-ts-cache-${uid}.`));
      const taken = ['/tmp', '/dev/shm'].map((folder) => `${folder}/orte-ts-cache-${uid}`);
      await hosts.must('node1', ['mkdir', '-m', '777', varTmp, ...taken]);
      hosts.later(() =>
        hosts.must('node1', ['rm', '-r', ...taken, ...spares().map((name) => `/var/tmp/${name}`)]),
      );
      expectLines(await asGuest(), ['guest']);
      expectLines(await asGuest(), ['guest']);
      expect(spares().map((name) => readdirSync(`/var/tmp/${name}`))).to.eql([[daemonEntry()]]);
    });

    it("passes over a cache that is another user's, full or noexec, and lists them if none is left", async () => {
      mkdirSync(varTmp);
      chmodSync(varTmp, 0o777);
      // As if /var/tmp were full. The cluster itself lives there.
      const real = `${hosts.scratch}/real-mktemp`;
      await hosts.must('node1', ['cp', '/usr/bin/mktemp', real]);
      const mktemp = hosts.script('mktemp', `case $2 in /var/tmp/*) exit 1 ;; esac; exec ${real} "$@"`);
      await hosts.mount('node1', '--bind', mktemp, '/usr/bin/mktemp');
      await hosts.mount('node1', '-t', 'tmpfs', '-o', 'size=256k', 'none', '/tmp');
      await hosts.mount('node1', '-t', 'tmpfs', '-o', 'noexec', 'none', '/dev/shm');
      expectFailure(
        await asGuest(),
        /on node1/,
        /var\/tmp\S+: is not private/,
        /^\s*\/tmp\S+: is full/m,
        /shm\S+: is mounted noexec/,
      );
      expect(cluster.leftovers()).to.equal('');

      await hosts.must('node1', ['mount', '-o', 'remount,exec', '/dev/shm']);
      expectLines(await asGuest(), ['guest']);
      expect(readdirSync(varTmp)).to.eql([]);
    });
  });

  it("does not run what another user put at the installation's path, whatever that path holds", async () => {
    const copy = `/tmp/it's a $copy`;
    const install = 'mkdir "$0" && cp -a "$1/bin" "$1/dist" "$1/package.json" "$0"';
    for (const host of ['head', 'node1', 'node2']) {
      await hosts.must(host, ['sh', '-c', install, copy, ROOT]);
      hosts.later(() => hosts.must(host, ['rm', '-r', copy]));
    }
    await hosts.must('node2', [
      'sh',
      '-c',
      'echo "#!/bin/sh\ntouch $1" >"$0/dist/daemon/shepherd"; chown -R 4242 "$0"',
      copy,
      `${hosts.scratch}/ran`,
    ]);
    const run = (node) => cluster.run('head', [`${copy}/bin/mpirun`, ...oneOnEach(node), 'hostname']);
    expectLines(await run('node1'), ['node1']);
    expect(existsSync(cache())).to.equal(false);
    expectLines(await run('node2'), ['node2']);
    expect(existsSync(`${hosts.scratch}/ran`)).to.equal(false);
  });
});
