// Logging in to real sshd: keys, host keys, ssh_config, and when the system's ssh takes over.

import { expect } from 'chai';
import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { useCluster } from '../support/cluster.js';
import { ranks, startJob, UP } from '../support/job.js';
import { MPIRUN } from '../support/run.js';
import { expectFailure, expectLines, oneOnEach, useHosts } from './hosts.js';

describe('logging in over ssh', () => {
  const cluster = useCluster(3);
  const hosts = useHosts(cluster);
  const hostname = (names, ...options) => cluster.mpirun([...oneOnEach(names), ...options, 'hostname']);
  const authorize = (line) => hosts.write(`${cluster.home}/.ssh/authorized_keys`, line);

  /** An ssh that fails, to show that the built-in client did the work. */
  function withoutSsh() {
    hosts.script('ssh', 'echo "the system ssh was run" >&2; exit 255');
    return { PATH: `${hosts.scratch}:${process.env.PATH}` };
  }
  const builtIn = (names, ...options) =>
    cluster.mpirun([...oneOnEach(names), ...options, 'hostname'], { env: withoutSsh() });

  it('needs no system ssh and no wasted exchange, even under a limit on address space', async () => {
    const log = await hosts.sshd('node1', `HostKey ${hosts.newKey('other', 'ecdsa').path}`);
    const argv = [
      'prlimit',
      '--as=4294967296',
      MPIRUN,
      ...oneOnEach('node1'),
      '--mca',
      'plm_rsh_args',
      '-p 2222',
      'hostname',
    ];
    expectLines(await cluster.run('head', argv, { env: withoutSsh() }), ['node1']);
    expect(log())
      .to.match(/kex: algorithm: ecdh-sha2-nistp256/)
      .and.match(/cipher: aes128-gcm/);
    expect(log().match(/userauth-request for user root .*method \w+/g)).to.have.length(1);
    expect(log()).not.to.include('hostkeys-prove');
  });

  it('follows aliases, Include, Match, Port and IdentityFile, with RSA and ECDSA keys', async () => {
    const [rsa, ecdsa] = [
      hosts.newKey('rsa', 'rsa', '-b', '2048'),
      hosts.newKey('ecdsa', 'ecdsa', '-b', '384'),
    ];
    authorize(rsa.line + ecdsa.line);
    await hosts.sshd('node2');
    hosts.write(`${cluster.home}/.ssh/more`, `Match host node2\n  Port 2222\n  IdentityFile ${ecdsa.path}\n`);
    hosts.sshConfig(`Host w?\r\n  IdentityFile ~/.ssh/id_ed25519\r\nHost w1\n  HostName node1\n  IdentityFile ${rsa.path}
      Host w2\n  HostName node2\n  Include more`);
    expectLines(await builtIn('w1,w2'), ['node1', 'node2']);
  });

  it('finds each host under the type of key that hashed lines know it by', async () => {
    const ecdsa = hosts.newKey('ecdsa', 'ecdsa');
    const rsa = hosts.newKey('rsa', 'rsa', '-b', '2048');
    for (const node of cluster.nodes) await hosts.sshd(node, `HostKey ${ecdsa.path}\nHostKey ${rsa.path}`);
    const path = hosts.knownHosts(
      `[node1]:2222 ${hosts.hostKeyLine()}[node2]:2222 ${ecdsa.line}[node3]:2222 ${rsa.line}`,
    );
    execFileSync('ssh-keygen', ['-q', '-H', '-f', path], { stdio: 'ignore' });
    hosts.sshConfig('Port 2222');
    expectLines(await builtIn('node1,node2,node3'), cluster.nodes);
  });

  it('outlives the renewal of its session keys', async () => {
    await hosts.sshd('node1', 'RekeyLimit 256K');
    hosts.sshConfig('Port 2222');
    const input = 'a line of input\n'.repeat(40_000);
    const { status, stdout } = await cluster.mpirun([...oneOnEach('node1'), 'cat'], {
      input,
      env: withoutSsh(),
    });
    expect([status, stdout === input]).to.eql([0, true]);
  });

  for (const agent of ['', 'ssh']) {
    const client = agent ? "the system's ssh" : 'the built-in client';
    const options = agent ? ['--mca', 'plm_rsh_agent', agent] : [];

    it(`names a host whose key has changed, is unknown or is revoked, with ${client}`, async () => {
      const good = `node1 ${hosts.hostKeyLine()}`;
      for (const [lines, problem] of [
        [`node2 ${hosts.newKey('wrong').line}`, /has changed/],
        ['', /host key verification failed/i],
        [`node2 ${hosts.hostKeyLine()}@revoked node2 ${hosts.hostKeyLine()}`, /revoked/],
      ]) {
        const path = hosts.knownHosts(good + lines);
        expectFailure(await hostname('node1,node2', ...options), /on node2/, problem);
        expect(readFileSync(path, 'utf8')).to.equal(good + lines);
      }
    });
  }

  it('records a new key under accept-new, and then needs no system ssh', async () => {
    hosts.knownHosts('');
    hosts.sshConfig('StrictHostKeyChecking accept-new');
    expectLines(await hostname('node1'), ['node1']);
    expectLines(await builtIn('node1'), ['node1']);
  });

  it("runs with Kubeflow's settings", async () => {
    hosts.sshConfig('StrictHostKeyChecking no\nUserKnownHostsFile /dev/null');
    expectLines(await builtIn('node1', '--mca', 'plm_rsh_args', '-o ConnectionAttempts=10'), ['node1']);
  });

  /** Runs mpirun under an agent that alone has the key. */
  function withAgent(key, args, options) {
    const script = 'ssh-add -q "$0" && rm "$0" "$0"*.pub && "$@"; s=$?; kill $SSH_AGENT_PID; exit $s';
    const agent = ['ssh-agent', '-a', `${hosts.scratch}/agent`, 'sh', '-c', script, key.path];
    return cluster.run('head', [...agent, MPIRUN, ...args, 'hostname'], options);
  }

  function certify(authority, key, ...args) {
    execFileSync('ssh-keygen', ['-q', '-s', authority.path, '-I', 'test', ...args, `${key.path}.pub`]);
  }

  it('needs an agent on the launching host alone, at any radix', async () => {
    const key = hosts.newKey('agent-only', 'ecdsa');
    authorize(key.line);
    const args = [...oneOnEach(cluster.nodes), '--mca', 'routed_radix', '1'];
    expectLines(await withAgent(key, args, { env: withoutSsh() }), cluster.nodes);
  });

  it("turns to the system's ssh when the host accepts none of our keys", async () => {
    const [authority, key] = [hosts.newKey('authority'), hosts.newKey('certified')];
    certify(authority, key, '-n', 'root');
    authorize(`cert-authority ${authority.line}`);
    expectLines(await withAgent(key, oneOnEach('node1')), ['node1']);
  });

  for (const signal of ['TSTP', 'STOP']) {
    it(`answers sshd's ClientAliveInterval while mpirun is stopped by SIG${signal}`, async () => {
      await hosts.sshd('node1', 'ClientAliveInterval 1\nClientAliveCountMax 1');
      hosts.knownHosts(`[node1]:2222 ${hosts.hostKeyLine()}`);
      const rank = ranks(`${UP}; until [ -e ${hosts.scratch}/go ]; do sleep 0.05; done`);
      const job = startJob(cluster, [...oneOnEach('node1'), '--mca', 'plm_rsh_args', '-p 2222', ...rank]);
      await job.ranksUp(1);
      await job.signal(signal);
      await sleep(4000);
      await job.signal('CONT');
      hosts.write(`${hosts.scratch}/go`, '');
      expect(await job.done).to.include({ status: 0, stderr: '' });
    });
  }

  it('goes through a jump host that alone can resolve and reach the others', async () => {
    hosts.sshConfig('Host inner\n  HostName 127.0.0.1\n  HostKeyAlias node2\n  ProxyJump node2');
    expectLines(await hostname('node1,inner'), ['node1', 'node2']);
  });

  it('logs in with user and host certificates', async () => {
    const [authority, user, host] = ['authority', 'user', 'host'].map((name) => hosts.newKey(name));
    certify(authority, user, '-n', 'root');
    certify(authority, host, '-h', '-n', 'node1');
    await hosts.sshd('node1', `HostKey ${host.path}\nHostCertificate ${host.path}-cert.pub`);
    hosts.knownHosts(`@cert-authority [node1]:2222 ${authority.line}node2 ${hosts.hostKeyLine()}`);
    hosts.append(`${cluster.home}/.ssh/authorized_keys`, `cert-authority ${authority.line}`);
    hosts.sshConfig(`Host node1\n  Port 2222\nHost node2\n  IdentityFile ${user.path}`);
    expectLines(await hostname('node1,node2'), ['node1', 'node2']);
  });

  it('never prompts for a passphrase, and says what to do', async () => {
    const key = hosts.newKey('locked', 'ed25519', '-N', 'secret', '-a', '1');
    authorize(key.line);
    hosts.sshConfig(`IdentityFile ${key.path}\nHost node2\n  ProxyJump node1`);
    const SSH_ASKPASS = hosts.script('ask', `touch ${hosts.scratch}/asked; echo secret`);
    const env = { SSH_ASKPASS, SSH_ASKPASS_REQUIRE: 'force', DISPLAY: ':0' };
    for (const node of ['node1', 'node2']) {
      expectFailure(
        await cluster.mpirun([...oneOnEach(node), 'hostname'], { env }),
        /Permission denied/,
        /ssh-add/,
      );
    }
    expect(existsSync(`${hosts.scratch}/asked`)).to.equal(false);
  });

  it('does not use a key that others can read', async () => {
    const key = hosts.newKey('open');
    authorize(key.line);
    chmodSync(key.path, 0o644);
    rmSync(`${key.path}.pub`);
    expectFailure(
      await hostname('node1', '--mca', 'plm_rsh_args', `-i ${key.path}`),
      /too open|bad permissions/,
    );
  });

  it('knows its own host under another name or address, and needs no name for it elsewhere', async () => {
    hosts.append(`${hosts.base}/etc_hosts`, '10.77.0.1 head-vlan\n');
    hosts.knownHosts(`node1 ${hosts.hostKeyLine()}`);
    expectLines(await builtIn('head-vlan,10.77.0.1,node1'), ['head', 'head', 'node1']);
  });
});
