import { expect } from 'chai';
import * as crypto from 'node:crypto';
import { chmodSync, mkdirSync, writeFileSync } from 'node:fs';
import { Files } from '../../src/core/files.ts';
import { readDirectives } from '../../src/plm/ssh/arguments.ts';
import { resolveConfig } from '../../src/plm/ssh/config.ts';
import { makePlan, NeedsSystemSsh } from '../../src/plm/ssh/plan.ts';
import { sshCommand } from '../../src/plm/ssh/system.ts';
import { splitWords } from '../../src/plm/words.ts';
import { useScratch } from '../support/run.js';

const ML_KEM = 'mlkem768x25519-sha256';
const HAS_ML_KEM = 'encapsulate' in crypto;
const ACCOUNT = { name: 'ann', uid: 1000, home: '/home/ann' };

describe('what ssh_config means for a launch', () => {
  const scratch = useScratch();

  async function configOf(text, args = [], host = { name: 'n1' }) {
    writeFileSync(`${scratch.path}/config`, text);
    return resolveConfig(
      await readDirectives([...args, '-F', `${scratch.path}/config`], scratch.path, new Files()),
      host,
      'ann',
    );
  }
  const planOf = async (text, { args, host, env = {} } = {}) =>
    makePlan(await configOf(text, args, host), 'n1', ACCOUNT, env);

  it("keeps the built-in client for distributions' stock settings", async () => {
    const debian = 'Host *\n SendEnv LANG LC_*\n HashKnownHosts yes\n GSSAPIAuthentication yes';
    const plan = await planOf(debian, { env: { LANG: 'C', SSH_AUTH_SOCK: '/agent' } });
    expect(plan).to.include({ port: 22, user: 'ann', otherKeys: 'refuse', agentSocket: '/agent' });
    expect(plan.algorithms.kexalgorithms[0]).to.equal(HAS_ML_KEM ? ML_KEM : 'ecdh-sha2-nistp256');
    const redHat = `Match final all
      ForwardX11Trusted yes
      Ciphers aes256-gcm@openssh.com,chacha20-poly1305@openssh.com,aes256-ctr
      GSSAPIKexAlgorithms gss-curve25519-sha256-
      KexAlgorithms ecdh-sha2-nistp256,diffie-hellman-group14-sha256
      RequiredRSASize 2048`;
    expect((await planOf(redHat)).minimumRsaBits).to.equal(2048);
    expect((await planOf(redHat)).algorithms).to.deep.include({
      ciphers: ['aes256-gcm@openssh.com', 'aes256-ctr'],
      kexalgorithms: ['ecdh-sha2-nistp256'],
    });
  });

  it("keeps it for a system's policy that starts with ML-KEM, but not for a user who asks for what it lacks", async () => {
    const policy = `KexAlgorithms ${ML_KEM},mlkem768nistp256-sha256,curve25519-sha256,diffie-hellman-group16-sha512`;
    const { kexalgorithms } = (await planOf(policy)).algorithms;
    expect(kexalgorithms).to.eql([...(HAS_ML_KEM ? [ML_KEM] : []), 'curve25519-sha256']);
    const asked = await planOf(`KexAlgorithms ${ML_KEM},curve25519-sha256`).catch((error) => error);
    expect(asked instanceof NeedsSystemSsh).to.equal(!HAS_ML_KEM);
  });

  it("keeps it for FreeIPA's client, and asks its command for the host by each of its names", async () => {
    const plan = await planOf('Port 2\nMatch exec true\n KnownHostsCommand /usr/bin/sss_ssh_knownhosts %H');
    expect(plan.knownHostsCommands.map((argv) => argv.join(' '))).to.eql([
      '/usr/bin/sss_ssh_knownhosts [n1]:2',
      '/usr/bin/sss_ssh_knownhosts n1',
    ]);
  });

  for (const text of [
    'ProxyJump gateway',
    'ProxyCommand nc %h %p',
    'CertificateFile ~/cert',
    'Match exec "nc -z %h 22"\nPort 2',
    'Match exec *\nPort 2',
    'CanonicalizeHostname yes',
    'ControlPath ~/.ssh/%C',
    'ForwardAgent yes',
    'CheckHostIP yes',
    'RevokedHostKeys /revoked',
    'KnownHostsCommand /bin/keys %H %K',
    'PreferredAuthentications gssapi-with-mic',
    'KexAlgorithms sntrup761x25519-sha512@openssh.com,curve25519-sha256',
    'Ciphers chacha20-poly1305@openssh.com',
    'IdentityFile ~bob/key',
    'SendEnv PROJECT*',
    'Port ssh',
    'User "ann',
    'Constructor yes',
  ]) {
    it(`leaves ${JSON.stringify(text)} to OpenSSH`, async () => {
      expect(await planOf(text, { env: { PROJECT: 'x' } }).catch((error) => error)).to.be.instanceOf(
        NeedsSystemSsh,
      );
    });
  }

  it('is not put off by what applies only to other hosts', async () => {
    const text = 'Host gateway\nProxyCommand nc %h %p\nMatch host gateway exec true\nPort 2';
    expect((await planOf(text)).port).to.equal(22);
  });

  it('leaves a file that others can write to OpenSSH, which refuses it', async () => {
    mkdirSync(`${scratch.path}/.ssh`);
    writeFileSync(`${scratch.path}/.ssh/config`, 'Port 2');
    chmodSync(`${scratch.path}/.ssh/config`, 0o666);
    expect(
      resolveConfig(await readDirectives([], scratch.path, new Files()), { name: 'n1' }, 'ann').opaque,
    ).to.match(/permissions/);
  });

  it("ranks the host's own user and port over plm_rsh_args, and those over the file", async () => {
    const args = splitWords('-p 2 -i "/my key" -o ConnectionAttempts=10', 'args');
    const plan = await planOf('Port 3\nUser bob\nIdentityFile %d/%r@%h', {
      args,
      host: { name: 'n1', user: 'cat' },
    });
    expect(plan).to.deep.include({ port: 2, user: 'cat', connectionAttempts: 10, knownAs: ['[n1]:2', 'n1'] });
    expect(plan.identityFiles).to.eql(['/my key', '/home/ann/cat@n1']);
    expect(await planOf('', { args: ['-K'] }).catch((error) => error)).to.be.instanceOf(NeedsSystemSsh);
  });

  it('finds the agent that IdentityAgent names', async () => {
    const env = { SSH_AUTH_SOCK: '/usual', OTHER: '/other' };
    const values = ['none', 'SSH_AUTH_SOCK', '$OTHER', '${OTHER}/s', '~/s'];
    const sockets = [];
    for (const value of values) sockets.push((await planOf(`IdentityAgent ${value}`, { env })).agentSocket);
    expect(sockets).to.eql([undefined, '/usual', '/other', '/other/s', '/home/ann/s']);
  });

  it("has the system's ssh watch for a dead host, unless the user set that up", async () => {
    const argv = async (text) =>
      sshCommand({ path: 'ssh', args: [] }, { name: 'n1' }, await configOf(text), {}).argv.join(' ');
    expect(await argv('')).to.match(/BatchMode=yes.*ServerAliveInterval=5 -o ServerAliveCountMax=6/);
    expect(await argv('ServerAliveInterval 60\nServerAliveCountMax 2')).not.to.include('ServerAlive');
  });

  it('gives ssh no name that could be an option or shell text', async () => {
    const config = await configOf('');
    for (const host of [{ name: '-v' }, { name: 'a;b' }, { name: '$(a)' }, { name: 'a', user: 'b c' }]) {
      expect(() => sshCommand({ path: 'ssh', args: [] }, host, config, {})).to.throw(/is not a name/);
    }
  });
});
