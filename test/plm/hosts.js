// Ways to change a test cluster's hosts, each undone after the test that made it.

import { expect } from 'chai';
import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { eventually, ROOT } from '../support/run.js';

/** Call in a `describe`, after `useCluster`. Each test must also leave the cluster clean. */
export function useHosts(cluster, becomesClean = () => cluster.becomesClean()) {
  const undo = [];
  const hosts = {
    /** Holds the cluster's sshd_config, host_key, etc_hosts and etc_passwd. */
    get base() {
      return dirname(cluster.home);
    },
    later: (action) => undo.push(action),

    async must(host, argv) {
      const { status, stdout, stderr } = await cluster.run(host, argv);
      expect(status, `${argv.join(' ')}: ${stderr}`).to.equal(0);
      return stdout;
    },

    /** Writes in place, since some of these files are bind mounts. */
    write(path, text, mode = 0o600) {
      const before = existsSync(path) ? readFileSync(path) : undefined;
      undo.push(() => (before ? writeFileSync(path, before) : rmSync(path, { force: true })));
      writeFileSync(path, text, { mode });
      return path;
    },
    append: (path, text) => hosts.write(path, readFileSync(path, 'utf8') + text),
    script: (name, body) => hosts.write(`${hosts.scratch}/${name}`, `#!/bin/sh\n${body}\n`, 0o755),
    sshConfig: (text) => hosts.write(`${cluster.home}/.ssh/config`, text),
    knownHosts: (text) => hosts.write(`${cluster.home}/.ssh/known_hosts`, text),

    newKey(name, type = 'ed25519', ...options) {
      const path = `${hosts.scratch}/${name}`;
      execFileSync('ssh-keygen', ['-q', '-t', type, '-N', '', '-f', path, ...options]);
      return { path, line: readFileSync(`${path}.pub`, 'utf8') };
    },
    hostKeyLine: () => readFileSync(`${hosts.base}/host_key.pub`, 'utf8'),

    async mount(host, ...args) {
      await hosts.must(host, ['mount', ...args]);
      undo.push(() => hosts.must(host, ['umount', '--lazy', args.at(-1)]));
    },
    hideInstallation: (host) => hosts.mount(host, '-t', 'tmpfs', 'none', `${ROOT}/dist`),

    /** A second sshd, on port 2222. Its settings go before the cluster's. Returns a reader of its log. */
    async sshd(host, settings = '', program = '/usr/sbin/sshd') {
      const path = `${hosts.scratch}/sshd-${host}`;
      const usual = readFileSync(`${hosts.base}/sshd_config`, 'utf8');
      writeFileSync(path, `Port 2222\nPidFile ${path}.pid\nLogLevel DEBUG3\n${settings}\n${usual}`);
      await hosts.must(host, [program, '-f', path, '-E', `${path}.log`]);
      const pid = await eventually(
        () => existsSync(`${path}.pid`) && readFileSync(`${path}.pid`, 'utf8'),
        'sshd',
      );
      undo.push(async () => {
        await hosts.must(host, ['sh', '-c', `kill ${pid}`]);
        await eventually(() => !existsSync(`${path}.pid`), 'sshd to stop');
      });
      return () => readFileSync(`${path}.log`, 'utf8');
    },

    /** Records the TCP traffic of a host. Returns a reader of it, which ends the recording. */
    async capture(host) {
      const path = `${hosts.scratch}/capture`;
      const tcpdump = 'echo $$; exec tcpdump -Z root -i eth0 --immediate-mode -B 16384 -U -w "$0" tcp 2>&1';
      const recorder = cluster.start(host, ['sh', '-c', tcpdump, path]);
      await recorder.printed('listening');
      return async () => {
        await hosts.must(host, ['sh', '-c', `kill ${parseInt(recorder.stdout)}`]);
        await recorder.done;
        return readFileSync(path, 'latin1');
      };
    },

    /** Runs a server on a host until the test ends. `listener` is the source of a handler of sockets. */
    async serve(host, port, listener) {
      const source = `net.createServer(${listener}).listen(${port}, () => console.log('pid', process.pid))`;
      const server = cluster.start(host, [process.execPath, '-e', source]);
      await server.printed('^pid');
      undo.push(async () => {
        await hosts.must(host, ['sh', '-c', `kill ${/\d+/.exec(server.stdout)}`]);
        await server.done;
      });
      return server;
    },
  };

  beforeEach(() => {
    hosts.scratch = mkdtempSync(`${hosts.base}/test-`);
    chmodSync(hosts.scratch, 0o755);
  });
  afterEach(async () => {
    for (const action of undo.splice(0).reverse()) await action();
    rmSync(`${cluster.home}/.cache`, { recursive: true, force: true });
    await becomesClean();
  });
  return hosts;
}

/** The options for one rank on each of these hosts: an array, or a list with commas. */
export const oneOnEach = (names) => ['-H', String(names), '-np', String(String(names).split(',').length)];

/** The job printed these lines and nothing else. */
export function expectLines(result, lines) {
  expect(result.stderr).to.equal('');
  expect(result).to.deep.include({ status: 0, lines });
}

/** The job failed with a short report that matches each pattern. */
export function expectFailure({ status, stdout, stderr }, ...patterns) {
  for (const pattern of patterns) expect(stderr, stderr).to.match(pattern);
  expect(stderr).not.to.match(/^\s+at .*:\d+/m);
  expect(stderr.split('\n').length, stderr).to.be.below(16);
  expect(status).to.be.within(1, 255);
  expect(stdout).to.equal('');
}
