import { expect } from 'chai';
import crypto, { createHmac, randomBytes } from 'node:crypto';
import { syncBuiltinESMExports } from 'node:module';
import { resolveConfig } from '../../src/plm/ssh/config.ts';
import { hostKeyAlgorithms, KnownByOtherType, objectionTo } from '../../src/plm/ssh/host-key.ts';
import { KnownHosts } from '../../src/plm/ssh/known-hosts.ts';
import { makePlan, NeedsSystemSsh } from '../../src/plm/ssh/plan.ts';

function newKey(type = 'ssh-ed25519') {
  const blob = Buffer.concat([Buffer.from([0, 0, 0, type.length]), Buffer.from(type), randomBytes(36)]);
  return { blob, text: `${type} ${blob.toString('base64')}` };
}

function hashed(name) {
  const salt = randomBytes(20);
  return `|1|${salt.toString('base64')}|${createHmac('sha1', salt).update(name).digest('base64')}`;
}

function planFor(name, options = {}) {
  const directives = Object.entries(options).map(([keyword, value]) => ({
    kind: 'option',
    keyword,
    values: [value],
  }));
  return makePlan(resolveConfig(directives, { name }, 'ann'), name, { name: 'ann', uid: 1, home: '/h' }, {});
}

function knownHosts(text) {
  const known = new KnownHosts();
  known.add('known_hosts', text);
  return known;
}

function hmacsIn(work) {
  const real = crypto.createHmac;
  let count = 0;
  crypto.createHmac = (...args) => (count++, real(...args));
  syncBuiltinESMExports();
  try {
    work();
  } finally {
    crypto.createHmac = real;
    syncBuiltinESMExports();
  }
  return count;
}

describe('host keys', () => {
  const [key, other, ecdsa] = [newKey(), newKey(), newKey('ecdsa-sha2-nistp256')];
  const judge = (text, options, name = 'n1') =>
    objectionTo(key.blob, planFor(name, options), knownHosts(text));

  it('accepts the key under each way of naming the host', () => {
    for (const hosts of ['n1', 'N1', 'x,n1,10.0.0.1', 'n?', '*,!n2', hashed('n1'), '\t n1']) {
      expect(judge(`# comment\r\n\r\nbroken\r\n${hosts} ${key.text}\r\n`), hosts).to.equal(undefined);
    }
    expect(judge(`n1 ${other.text}\nn1 ${key.text} comment`)).to.equal(undefined);
    expect(judge(`${hashed('n1')} ${key.text}`, {}, 'N1')).to.equal(undefined);
    expect(judge(`pool ${key.text}`, { hostkeyalias: 'pool', port: '2' })).to.equal(undefined);
  });

  it("refuses another host's key", () => {
    for (const hosts of [
      'n2',
      'n11',
      'n.',
      '*,!n1',
      '[n1]:2',
      hashed('n2'),
      '#n1',
      '@cert-authority n1',
      '@odd n1',
    ]) {
      expect(judge(`${hosts} ${key.text}`).reason, hosts).to.include('n1 is not in /h/.ssh/known_hosts');
    }
  });

  it('goes by the port, and by the bare name only where the port has no line', () => {
    expect(judge(`[n1]:2 ${key.text}`, { port: '2' })).to.equal(undefined);
    expect(judge(`n1 ${key.text}`, { port: '2' })).to.equal(undefined);
    expect(judge(`n1 ${key.text}\n[n1]:2 ${other.text}`, { port: '2' }).reason).to.include('has changed');
  });

  it('names the line of a changed key, even under accept-new', () => {
    for (const stricthostkeychecking of ['ask', 'yes', 'accept-new']) {
      const { reason } = judge(`\n${hashed('n1')} ${other.text}`, { stricthostkeychecking });
      expect(reason).to.match(/has changed.*known_hosts:2\n.*ssh-ed25519 SHA256:/);
    }
  });

  it('refuses a revoked key under any policy', () => {
    const careless = { stricthostkeychecking: 'no', userknownhostsfile: '/dev/null' };
    expect(judge('', careless)).to.equal(undefined);
    for (const options of [{}, careless]) {
      expect(judge(`n1 ${key.text}\n@revoked * ${key.text}`, options).reason).to.include(
        'revoked at known_hosts:2',
      );
    }
  });

  it('leaves the recording of a key to OpenSSH', () => {
    for (const stricthostkeychecking of ['no', 'accept-new']) {
      expect(judge('', { stricthostkeychecking })).to.be.instanceOf(NeedsSystemSsh);
    }
  });

  it('asks for the type of key that it knows', () => {
    for (const hosts of ['n1', hashed('n1')]) {
      const text = `${hashed('n2')} ${other.text}\n${hosts} ${ecdsa.text}`;
      expect(hostKeyAlgorithms(planFor('n1'), knownHosts(text))[0]).to.equal('ecdsa-sha2-nistp256');
      expect(judge(text))
        .to.be.instanceOf(KnownByOtherType)
        .and.deep.include({ algorithms: ['ecdsa-sha2-nistp256'] });
    }
  });

  for (const [what, keyOf] of [
    ['their own keys', () => newKey()],
    ['one key', () => key],
  ]) {
    it(`checks 1,000 hosts with ${what} against 10,000 hashed lines without trying every pair`, () => {
      const keys = Array.from({ length: 10_000 }, keyOf);
      const lines = keys.map(({ text }, index) => `${hashed(`n${index}`)} ${text}`);
      const known = knownHosts([...lines, `${hashed('elsewhere')} ${ecdsa.text}`].join('\n'));
      const count = hmacsIn(() => {
        for (let index = 5000; index < 6000; index++) {
          const plan = planFor(`n${index ^ 7}`);
          expect(hostKeyAlgorithms(plan, known)[0]).to.equal('ssh-ed25519');
          expect(objectionTo(keys[index ^ 7].blob, plan, known)).to.equal(undefined);
        }
      });
      // Every pair would be five million.
      expect(count).to.be.within(1000, 100_000);
    });
  }
});
